#include "Target/Cpu/Products/Choices.h"
#include "Target/Cpu/Schedule/Schedule.h"

#include "thunder/Cpu/Passes.h"
#include "thunder/Dialect/GraphOps.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Executors/TargetBackend.h"
#include "thunder/Executors/TargetPasses.h"
#include "thunder/Kernel/Patterns.h"

namespace thunder::cpu {
namespace {

// Allocating a result and dispatching a kernel.
constexpr double kLaunchNanoseconds = 500;

class CpuPasses : public TargetPasses {
public:
  using TargetPasses::TargetPasses;

  LogicalResult describe(mlir::OpPassManager &passes, ErrorHandler) const override {
    if (!processor.empty())
      passes.addPass(createCpuTargetPass({.cpu = processor}));
    return success();
  }
  void schedule(mlir::OpPassManager &passes) const override {
    passes.addNestedPass<mlir::func::FuncOp>(
        createCpuSchedulePass({.threads = shared.threads, .candidates = shared.candidates}));
  }
  void lower(mlir::OpPassManager &passes) const override { passes.addPass(createCpuLowerPass()); }
  void convertToLLVM(mlir::OpPassManager &passes) const override {
    passes.addPass(createCpuToLLVMPass());
  }
  void link(mlir::OpPassManager &passes) const override {
    passes.addPass(createCpuLinkPass({.threads = shared.threads}));
  }

private:
  Option<std::string> processor{shared, "cpu",
                                llvm::cl::desc("The CPU to compile for, if not the host")};
};

void readMachine(mlir::DictionaryAttr linkedFor, HostKernel &serialized) {
  auto textOf = [](Attribute attribute) {
    auto text = llvm::dyn_cast_if_present<mlir::StringAttr>(attribute);
    return text ? text.getValue() : StringRef();
  };
  serialized.architecture = textOf(linkedFor.get("architecture"));
  serialized.processor = textOf(linkedFor.get("cpu"));
  if (auto features = linkedFor.getAs<mlir::ArrayAttr>("features"))
    serialized.features = llvm::map_to_vector(features, textOf);
}

class CpuBackend : public TargetBackend {
  StringRef name() const override { return kExecutorName; }
  StringRef regionPrefix() const override { return "cpuFusion"; }
  StringRef device() const override { return "cpu"; }
  StringRef descriptionAttr() const override { return kCpuAttr; }

  std::optional<std::string> refuse(Operation *op) const override {
    if (std::optional<std::string> reason = kernel::whyUnplannable(op))
      return reason;
    StringRef place = tensorType(op->getResult(0)).getDevice();
    if (place != device())
      return "it runs on " + place.str();
    if (isa<prims::AttentionOp>(op))
      return whyLibraryAttends(op);
    return isa<prims::MatmulOp>(op) ? whyLibraryMultiplies(op) : std::nullopt;
  }

  // A fixed machine, so that a graph is fused alike everywhere.
  double estimate(const kernel::Plan &plan) const override {
    if (batchAxes(plan) != 0)
      return INFINITY;
    Schedule schedule = chooseSchedule(plan, {.vectorBits = 256, .threads = 1});
    return kLaunchNanoseconds + estimateNanoseconds(plan, schedule);
  }

  Abilities abilities() const override { return {.attends = true}; }
  ProductChoice chooseProduct(const ProductShape &product) const override {
    return chooseForm(product);
  }
  std::optional<Packing> choosePacking(mlir::OpOperand &weight, double otherLines) const override {
    return cpu::choosePacking(weight, otherLines);
  }
  std::optional<double> gainOfChannelsLast(Operation *op, const ProductShape &shape, double count,
                                           double weights) const override {
    return cpu::gainOfChannelsLast(op, shape, count, weights);
  }

  bool transposesFrozenWeights(DType dtype, double rows) const override {
    // With more rows, a product copies the weight into panels anyway.
    constexpr double kMostRows = 8;
    return (dtype == DType::F32 || isHalf(dtype)) && rows <= kMostRows;
  }

  void registerDialects(mlir::DialectRegistry &registry) const override {
    registerCpuDialects(registry);
  }
  std::optional<ScheduleRules> scheduleRules() const override { return cpuScheduleRules(); }
  std::unique_ptr<TargetPasses> createPasses(SharedOptions &options) const override {
    return std::make_unique<CpuPasses>(options);
  }

  FailureOr<SerializedKernel> serialize(LaunchOp launch, Operation *function) const override {
    FailureOr<KernelAttr> kernel = loweredKernel(launch, function);
    if (failed(kernel))
      return failure();
    if (!usesOnlyDevice(launch, device()))
      return launch.emitError() << "a CPU kernel takes and gives only CPU tensors";
    FailureOr<mlir::StringAttr> binary = linkedCode(launch, kCpuBinaryAttr);
    if (failed(binary))
      return failure();
    HostKernel serialized{*kernel, *binary};
    Operation *module = function->getParentOp();
    if (auto linkedFor = module->getAttrOfType<mlir::DictionaryAttr>(kCpuTargetAttr))
      readMachine(linkedFor, serialized);
    return SerializedKernel(std::move(serialized));
  }

  // Linking takes all code that has `kCodeAttr`, whoever wrote it.
  bool hasLinked(Operation *module, KernelAttr kernel) const override {
    auto binary = module->getAttrOfType<mlir::StringAttr>(kCpuBinaryAttr);
    return binary && llvm::all_of(kernel.getPhases(), [&](PhaseAttr phase) {
             return binary.getValue().contains(phase.getFunction().getValue());
           });
  }
};

} // namespace

void registerCpuExecutor() { registerExecutor(std::make_shared<CpuBackend>()); }

} // namespace thunder::cpu
