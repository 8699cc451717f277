#include "thunder/Pipelines/Pipelines.h"

#include "thunder/Cpu/Passes.h"
#include "thunder/Dialect/Types.h"
#include "thunder/Nvvm/Passes.h"
#include "thunder/Transforms/Passes.h"
#include "thunder/Transforms/Retarget.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

#include <mutex>

namespace thunder {
namespace {

using mlir::OpPassManager;
using mlir::func::FuncOp;

struct PipelineOptions : mlir::PassPipelineOptions<PipelineOptions> {
  ListOption<std::string> executors{*this, "executors",
                                    llvm::cl::desc("Executors by priority; cpu if not given")};
  Option<unsigned> threads{*this, "threads", llvm::cl::desc("The number of threads to tune for"),
                           llvm::cl::init(1)};
  Option<std::string> until{*this, "until", llvm::cl::desc("The last stage to run")};
};

struct Stage {
  StringRef name;
  void (*addPasses)(OpPassManager &, const PipelineOptions &);
};

const Stage kStages[] = {
    {"claim",
     [](OpPassManager &passes, const PipelineOptions &options) {
       passes.addNestedPass<FuncOp>(createClaimPass({llvm::to_vector(options.executors)}));
     }},
    {"decompose",
     [](OpPassManager &passes, const PipelineOptions &) {
       passes.addNestedPass<FuncOp>(createDecomposePass());
     }},
    {"simplify",
     [](OpPassManager &passes, const PipelineOptions &) {
       passes.addNestedPass<FuncOp>(createSimplifyPass());
     }},
    {"fuse", [](OpPassManager &passes,
                const PipelineOptions &) { passes.addNestedPass<FuncOp>(createFusePass()); }},
    {"outline",
     [](OpPassManager &passes, const PipelineOptions &) { passes.addPass(createOutlinePass()); }},
    {"schedule",
     [](OpPassManager &passes, const PipelineOptions &options) {
       passes.addNestedPass<FuncOp>(cpu::createCpuSchedulePass({.threads = options.threads}));
     }},
    {"lower", [](OpPassManager &passes,
                 const PipelineOptions &) { passes.addPass(cpu::createCpuLowerPass()); }},
    {"to-llvm", [](OpPassManager &passes,
                   const PipelineOptions &) { passes.addPass(cpu::createCpuToLLVMPass()); }},
    {"link",
     [](OpPassManager &passes, const PipelineOptions &options) {
       passes.addPass(cpu::createCpuLinkPass({.threads = options.threads}));
     }},
    {"plan-buffers",
     [](OpPassManager &passes, const PipelineOptions &) {
       passes.addNestedPass<FuncOp>(createPlanBuffersPass());
     }},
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
    cpu::registerCpuExecutor();
    cpu::registerCpuPasses();
    nvvm::registerNvvmPasses();
    registerTransformsPasses();
    registerRetargetPasses();
    mlir::registerPassPipeline(
        "thunder-pipeline", "Compiles imported graphs to the form that exports as a program",
        buildPipeline, [](llvm::function_ref<void(const mlir::detail::PassOptions &)> describe) {
          describe(PipelineOptions());
        });
  });
}

void registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<ThunderDialect, mlir::func::FuncDialect>();
  cpu::registerCpuDialects(registry);
  nvvm::registerNvvmDialects(registry);
}

} // namespace thunder
