#include "thunder/Codegen/Batches.h"
#include "thunder/Codegen/MachineCode.h"
#include "thunder/Codegen/ToLLVM.h"
#include "thunder/Cpu/Passes.h"
#include "thunder/Dialect/Types.h"

namespace thunder::cpu {

#define GEN_PASS_DEF_CPULINKPASS
#include "thunder/Cpu/Passes.h.inc"

namespace {

llvm::Expected<std::string> compileAndLink(ArrayRef<codegen::Batch> batches, unsigned threads) {
  auto objects = codegen::compileBatches(
      batches, threads, [](llvm::Module &module) { return codegen::compileObject(module); });
  if (!objects)
    return objects.takeError();
  return codegen::linkSharedObject(*objects);
}

struct CpuLink : impl::CpuLinkPassBase<CpuLink> {
  using Base::Base;

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registerCpuDialects(registry);
  }

  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    SmallVector<mlir::ModuleOp> kernels = codegen::codeModules(module, kCodeAttr);
    if (kernels.empty())
      return;
    auto batches =
        codegen::translateInBatches(kernels, codegen::batchCount(kernels.size(), threads));
    if (failed(batches))
      return signalPassFailure();
    llvm::Expected<std::string> binary = compileAndLink(*batches, threads);
    if (!binary) {
      module.emitError() << "cannot compile the CPU kernels: "
                         << llvm::toString(binary.takeError());
      return signalPassFailure();
    }
    module->setAttr(kCpuBinaryAttr, mlir::StringAttr::get(&getContext(), *binary));
  }
};

} // namespace
} // namespace thunder::cpu
