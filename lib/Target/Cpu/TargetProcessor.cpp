#include "TargetProcessor.h"

#include "thunder/Cpu/Passes.h"

namespace thunder::cpu {

#define GEN_PASS_DEF_CPUTARGETPASS
#include "thunder/Cpu/Passes.h.inc"

namespace {

struct DescribeCpu : impl::CpuTargetPassBase<DescribeCpu> {
  using Base::Base;

  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    if (module->hasAttr(kCpuBinaryAttr)) {
      module.emitError() << "the module's kernels are compiled already, so its CPU cannot change";
      return signalPassFailure();
    }
    module->setAttr(kCpuAttr, mlir::StringAttr::get(&getContext(), cpu));
    if (!requireProcessor(module))
      signalPassFailure();
  }
};

} // namespace

llvm::Expected<const codegen::Processor &> findProcessor(Operation *op) {
  while (op->getParentOp())
    op = op->getParentOp();
  auto name = op->getAttrOfType<mlir::StringAttr>(kCpuAttr);
  return codegen::Processor::named(name ? name.getValue() : "");
}

const codegen::Processor *requireProcessor(Operation *op) {
  llvm::Expected<const codegen::Processor &> processor = findProcessor(op);
  if (processor)
    return &*processor;
  mlir::emitError(op->getLoc()) << llvm::toString(processor.takeError());
  return nullptr;
}

bool isIntelWithAvx512(const codegen::Processor &processor) {
  return !processor.name().starts_with("znver") && processor.has("avx512f");
}

} // namespace thunder::cpu
