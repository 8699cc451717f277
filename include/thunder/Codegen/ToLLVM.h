// Converts the nested modules that hold kernels' code to the LLVM dialect, for any target.

#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlir {
class ConversionTarget;
class LLVMTypeConverter;
class RewritePatternSet;
} // namespace mlir

namespace thunder::codegen {

/// The modules in `top` that have the attribute `marker`.
llvm::SmallVector<mlir::ModuleOp> codeModules(mlir::ModuleOp top, llvm::StringRef marker);

/// Adds a target's own patterns, to an empty set, and says what else may remain.
using ConversionSetup = llvm::function_ref<void(
    mlir::LLVMTypeConverter &, mlir::RewritePatternSet &, mlir::ConversionTarget &)>;

/// Converts all that `Ir` writes.
llvm::LogicalResult convertToLLVM(llvm::ArrayRef<mlir::ModuleOp> kernels,
                                  ConversionSetup setup = nullptr);

/// The dialects before and after that conversion, with their translations to LLVM IR.
void registerLLVMConversionDialects(mlir::DialectRegistry &registry);

} // namespace thunder::codegen
