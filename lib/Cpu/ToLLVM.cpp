#include "thunder/Codegen/Ir.h"
#include "thunder/Cpu/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

namespace thunder::cpu {

#define GEN_PASS_DEF_CPUTOLLVMPASS
#include "thunder/Cpu/Passes.h.inc"

namespace {

struct CpuToLLVM : impl::CpuToLLVMPassBase<CpuToLLVM> {
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registerCpuDialects(registry);
  }

  void runOnOperation() override {
    SmallVector<Operation *> kernels;
    for (auto code : getOperation().getOps<mlir::ModuleOp>())
      if (code->hasAttr(kCodeAttr))
        kernels.push_back(code);

    mlir::LLVMTypeConverter types(&getContext());
    mlir::RewritePatternSet patterns(&getContext());
    mlir::populateSCFToControlFlowConversionPatterns(patterns);
    mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
    mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    mlir::populateMathToLLVMConversionPatterns(types, patterns);
    mlir::populateVectorToLLVMConversionPatterns(types, patterns);
    mlir::LLVMConversionTarget target(getContext());
    target.addLegalOp<mlir::ModuleOp>();
    // No pattern here ever backtracks, and LLVM folds better; both would only cost time.
    mlir::ConversionConfig config;
    config.allowPatternRollback = false;
    config.foldingMode = mlir::DialectConversionFoldingMode::AfterPatterns;
    if (failed(applyFullConversion(kernels, target, std::move(patterns), config)))
      signalPassFailure();
  }
};

} // namespace

void registerCpuDialects(mlir::DialectRegistry &registry) {
  codegen::registerCodegenDialects(registry);
  registry.insert<mlir::cf::ControlFlowDialect>();
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
}

} // namespace thunder::cpu
