#include "Target/Gpu/Schedule/Schedule.h"

#include "thunder/Dialect/GraphOps.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Executors/TargetBackend.h"
#include "thunder/Executors/TargetPasses.h"
#include "thunder/Gpu/Passes.h"
#include "thunder/Kernel/Patterns.h"
#include "thunder/Nvvm/Limits.h"
#include "thunder/Nvvm/Passes.h"

#include "llvm/ADT/StringExtras.h"

#include <cstdlib>

namespace thunder::gpu {
namespace {

constexpr const char *kEmulationVariable = "THUNDER_EMULATE_GPU";
constexpr const char *kWideProductReason =
    "cuBLAS is at least as fast where there may be more than 4 rows and columns";

class GpuPasses : public TargetPasses {
public:
  using TargetPasses::TargetPasses;

  LogicalResult describe(mlir::OpPassManager &passes, ErrorHandler fail) const override {
    std::unique_ptr<mlir::Pass> pass =
        createGpuTargetPass({.arch = arch, .emulate = emulate, .ifNeeded = true});
    if (failed(pass->initializeOptions(llvm::join(card, " "), fail)))
      return failure();
    passes.addPass(std::move(pass));
    return success();
  }
  void schedule(mlir::OpPassManager &passes) const override {
    passes.addNestedPass<mlir::func::FuncOp>(
        createGpuSchedulePass({.candidates = shared.candidates}));
  }
  void lower(mlir::OpPassManager &passes) const override {
    passes.addPass(createGpuLowerPass());
    if (bundle)
      passes.addPass(createGpuBundlePass());
  }
  void convertToLLVM(mlir::OpPassManager &passes) const override {
    passes.addPass(nvvm::createGpuToNvvmPass());
  }
  void link(mlir::OpPassManager &passes) const override {
    passes.addPass(
        nvvm::createGpuLinkPass({.arch = arch, .emulate = emulate, .threads = shared.threads}));
  }

private:
  Option<std::string> arch{shared, "gpu-arch", llvm::cl::desc("The GPU to compile for")};
  ListOption<std::string> card{
      shared, "gpu", llvm::cl::desc("Options of thunder-gpu-target, as in multiprocessors=108")};
  Option<bool> emulate{shared, "emulate", llvm::cl::desc("Compile GPU kernels for the emulator")};
  Option<bool> bundle{shared, "bundle",
                      llvm::cl::desc("Let independent GPU kernels share a launch"),
                      llvm::cl::init(true)};
};

/// ATen's scans and scatters spread a long row over threads, and ours give it to one.
bool isShortOrWide(Operation *op) {
  constexpr int64_t kLongestRow = 64;
  constexpr int64_t kRowsToFill = 32 * 1024;
  Expr length = kernel::serialLength(op);
  if (length.asConstant().value_or(INT64_MAX) <= kLongestRow)
    return true;
  Expr elements = tensorType(op->getOperands().back()).getNumElements();
  return floorDiv(elements, length).asConstant().value_or(0) >= kRowsToFill;
}

FailureOr<SerializedKernel> serializeForEmulator(LaunchOp launch, KernelAttr kernel) {
  if (!usesOnlyDevice(launch, "cpu"))
    return launch.emitError() << "an emulated GPU kernel takes and gives only CPU tensors; unset "
                              << kEmulationVariable << " to run on a GPU";
  FailureOr<mlir::StringAttr> binary = linkedCode(launch, nvvm::kEmulatedAttr);
  if (failed(binary))
    return failure();
  return SerializedKernel(EmulatedKernel{kernel, *binary});
}

FailureOr<SerializedKernel> serializeForCuda(LaunchOp launch, KernelAttr kernel) {
  auto first = launch.getNumResults() > 0 ? dyn_cast<TensorType>(launch.getType(0)) : nullptr;
  if (!first || kindOfDevice(first.getDevice()) != "cuda" ||
      !usesOnlyDevice(launch, first.getDevice()))
    return launch.emitError() << "a GPU kernel needs a result, and takes and gives only tensors on "
                              << "one CUDA device";
  auto module = launch->getParentOfType<mlir::ModuleOp>();
  if (module->getAttrOfType<mlir::ArrayAttr>(nvvm::kPtxAttr))
    return launch.emitError() << "a program needs its PTX in one text; link without `split`";
  FailureOr<mlir::StringAttr> ptx = linkedCode(launch, nvvm::kPtxAttr);
  if (failed(ptx))
    return failure();
  auto arch = module->getAttrOfType<mlir::StringAttr>(nvvm::kArchAttr);
  return SerializedKernel(CudaKernel{kernel, *ptx,
                                     module->getAttrOfType<mlir::StringAttr>(nvvm::kCubinAttr),
                                     arch ? arch.getValue() : StringRef()});
}

class GpuBackend : public TargetBackend {
  StringRef name() const override { return kExecutorName; }
  StringRef regionPrefix() const override { return "nvFusion"; }
  StringRef device() const override { return "cuda"; }
  StringRef descriptionAttr() const override { return kGpuAttr; }
  bool isEmulated(Operation *op) const override { return gpuOf(op) && gpuOf(op).getEmulated(); }
  StringRef emulationVariable() const override { return kEmulationVariable; }

  Abilities abilities() const override {
    // One parameter is the workspace.
    return {.maxArguments = nvvm::kMaxParameters - 1,
            .sumsRows = true,
            .bundles = true,
            .hasManyThreads = true,
            .joinsScalarsInGroups = true};
  }

  Prices prices() const override {
    return {.instruction = 0.05, .multiplyAdd = 0.01, .rowsOfChunk = 2048};
  }

  std::optional<std::string> refuse(Operation *op) const override {
    if (std::optional<std::string> reason = kernel::whyUnplannable(op))
      return reason;
    StringRef place = tensorType(op->getResult(0)).getDevice();
    bool standsIn = isEmulated(op) || StringRef(std::getenv(kEmulationVariable)) == "1";
    if (kindOfDevice(place) != (standsIn ? "cpu" : device()))
      return "it runs on " + place.str();
    if (isa<prims::MatmulOp>(op))
      return kWideProductReason;
    // The other half is for what its kernel computes besides.
    if (2 * kernel::countArguments(op, op->getNumOperands() + 1) > abilities().maxArguments)
      return "it has more dynamic sizes than a kernel has parameters for";
    if (!isShortOrWide(op) && !kernel::isRowSum(op))
      return "one thread would take too many of its elements in turn";
    return std::nullopt;
  }

  double estimate(const kernel::Plan &plan) const override { return estimateNanoseconds(plan); }

  // Memory bounds a product with few rows or columns, so it may as well be a reduction and fuse.
  ProductChoice chooseProduct(const ProductShape &product) const override {
    if (product.isConvolution)
      return "GPU kernels do not convolve";
    if (kernel::isNarrow(product.rows) || kernel::isNarrow(product.columns))
      return ProductForm::Sum;
    if (product.depth == 1 && product.dtype == DType::F32)
      return ProductForm::Matmul;
    return kWideProductReason;
  }

  void registerDialects(mlir::DialectRegistry &registry) const override {
    nvvm::registerNvvmDialects(registry);
  }
  std::optional<ScheduleRules> scheduleRules() const override { return gpuScheduleRules(); }
  std::unique_ptr<TargetPasses> createPasses(SharedOptions &options) const override {
    return std::make_unique<GpuPasses>(options);
  }

  FailureOr<SerializedKernel> serialize(LaunchOp launch, Operation *function) const override {
    FailureOr<KernelAttr> kernel = loweredKernel(launch, function);
    if (failed(kernel))
      return failure();
    return function->getParentOp()->hasAttr(nvvm::kEmulatedAttr)
               ? serializeForEmulator(launch, *kernel)
               : serializeForCuda(launch, *kernel);
  }
};

} // namespace

void registerGpuExecutor() { registerExecutor(std::make_shared<GpuBackend>()); }

} // namespace thunder::gpu
