#include "thunder/Pipelines/Pipelines.h"

#include "thunder/Executors/BuiltinTargets.h"
#include "thunder/Executors/TargetBackend.h"
#include "thunder/Executors/TargetPasses.h"
#include "thunder/Transforms/Edits.h"
#include "thunder/Transforms/Effects.h"
#include "thunder/Transforms/Freeze.h"
#include "thunder/Transforms/Fusion.h"
#include "thunder/Transforms/Gradients.h"
#include "thunder/Transforms/Passes.h"
#include "thunder/Transforms/Retarget.h"
#include "thunder/Tuning/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

#include <mutex>

namespace thunder {
namespace {

using mlir::OpPassManager;
using mlir::func::FuncOp;

struct PipelineOptions : SharedOptions {
  PipelineOptions() {
    for (const auto &target : registeredTargets())
      targets.push_back(target->createPasses(*this));
  }

  ListOption<std::string> executors{*this, "executors",
                                    llvm::cl::desc("Executors by priority; cpu if not given")};
  ListOption<unsigned> frozen{*this, "frozen", llvm::cl::desc("Inputs that do not change")};
  ListOption<unsigned> released{*this, "released",
                                llvm::cl::desc("Inputs that the caller lets go of")};
  Option<unsigned> lossChunks{*this, "loss-chunks",
                              llvm::cl::desc("The chunks of a cross entropy; 0 to choose")};
  Option<std::string> schedules{*this, "schedules", llvm::cl::desc("Kernels' schedules, by label")};
  Option<std::string> draws{*this, "draws",
                            llvm::cl::desc("Who draws a GPU's random numbers: philox or aten")};
  Option<std::string> until{*this, "until", llvm::cl::desc("The last stage to run")};
  /// Each holds its own options.
  SmallVector<std::unique_ptr<TargetPasses>> targets;
};

struct Stage {
  StringRef name;
  void (*addPasses)(OpPassManager &, const PipelineOptions &);
};

template <std::unique_ptr<mlir::Pass> (*...Create)()>
void onFunctions(OpPassManager &passes, const PipelineOptions &) {
  (passes.addNestedPass<FuncOp>(Create()), ...);
}

template <std::unique_ptr<mlir::Pass> (*...Create)()>
void onModule(OpPassManager &passes, const PipelineOptions &) {
  (passes.addPass(Create()), ...);
}

template <void (TargetPasses::*Add)(OpPassManager &) const>
void onTargets(OpPassManager &passes, const PipelineOptions &options) {
  for (const auto &target : options.targets)
    (*target.*Add)(passes);
}

void addClaiming(OpPassManager &passes, const PipelineOptions &options) {
  if (!options.frozen.empty())
    passes.addPass(createFreezePass({llvm::to_vector(options.frozen)}));
  passes.addNestedPass<FuncOp>(createChunkLossesPass({options.lossChunks}));
  passes.addNestedPass<FuncOp>(createChooseLayoutsPass({llvm::to_vector(options.executors)}));
  passes.addNestedPass<FuncOp>(
      createClaimPass({llvm::to_vector(options.executors), options.draws}));
}

void addSimplifying(OpPassManager &passes, const PipelineOptions &) {
  passes.addNestedPass<FuncOp>(createSimplifyPass());
  passes.addPass(createMutateInputsPass());
  passes.addPass(createPackWeightsPass());
}

void addFusing(OpPassManager &passes, const PipelineOptions &options) {
  passes.addNestedPass<FuncOp>(createFusePass());
  passes.addNestedPass<FuncOp>(createOrderForMemoryPass({llvm::to_vector(options.released)}));
  onFunctions<createOverlapCollectivesPass, createDonatePass>(passes, options);
}

void addScheduling(OpPassManager &passes, const PipelineOptions &options) {
  if (!options.schedules.empty())
    passes.addPass(tuning::createSetSchedulesPass({.schedules = options.schedules}));
  onTargets<&TargetPasses::schedule>(passes, options);
}

void addBufferPlanning(OpPassManager &passes, const PipelineOptions &options) {
  passes.addNestedPass<FuncOp>(createPlanBuffersPass({llvm::to_vector(options.released)}));
}

const Stage kStages[] = {
    {"claim", addClaiming},
    {"decompose", onFunctions<createDecomposePass>},
    {"simplify", addSimplifying},
    {"fuse", addFusing},
    {"outline", onModule<createOutlinePass>},
    {"schedule", addScheduling},
    {"lower", onTargets<&TargetPasses::lower>},
    {"to-llvm", onTargets<&TargetPasses::convertToLLVM>},
    {"link", onTargets<&TargetPasses::link>},
    {"plan-buffers", addBufferPlanning},
};

LogicalResult buildPipeline(OpPassManager &passes, StringRef text,
                            llvm::function_ref<LogicalResult(const llvm::Twine &)> fail) {
  PipelineOptions options;
  std::string problem;
  if (llvm::raw_string_ostream stream(problem); failed(options.parseFromString(text, stream)))
    return fail("bad options for thunder-pipeline: " + problem);
  if (!options.until.empty() && !llvm::is_contained(pipelineStages(), options.until))
    return fail("unknown stage '" + options.until + "'; the stages are " +
                llvm::join(pipelineStages(), ", "));
  for (const auto &target : options.targets)
    if (failed(target->describe(passes, fail)))
      return failure();
  for (const Stage &stage : kStages) {
    stage.addPasses(passes, options);
    if (stage.name == options.until)
      break;
  }
  return success();
}

} // namespace

ArrayRef<StringRef> pipelineStages() {
  static const auto names = llvm::map_to_vector(kStages, [](const Stage &s) { return s.name; });
  return names;
}

void registerPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    registerBuiltinTargets();
    registerTransformsPasses();
    registerEditsPasses();
    registerEffectsPasses();
    registerFreezePasses();
    registerFusionPasses();
    registerGradientsPasses();
    registerRetargetPasses();
    tuning::registerTuningPasses();
    mlir::registerPassPipeline(
        "thunder-pipeline", "Compiles imported graphs to the form that exports as a program",
        buildPipeline, [](llvm::function_ref<void(const mlir::detail::PassOptions &)> describe) {
          describe(PipelineOptions());
        });
  });
}

void registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<ThunderDialect, mlir::func::FuncDialect>();
  registerBuiltinTargets();
  for (const auto &target : registeredTargets())
    target->registerDialects(registry);
  registry.addExtension(+[](mlir::MLIRContext *, ThunderDialect *dialect) {
    for (const auto &target : registeredTargets())
      if (std::optional<ScheduleRules> rules = target->scheduleRules())
        setScheduleRules(*dialect, target->name(), *rules);
  });
}

} // namespace thunder
