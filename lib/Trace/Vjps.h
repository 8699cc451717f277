#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace thunder::python {

/// Wraps each run of calls that stem from one of these operators, as the user spelled it, in a
/// region of the `torch` executor: `torch_special_i0e_vjp` for `torch.special.i0e`.
void groupVjps(mlir::func::FuncOp backward, llvm::ArrayRef<std::string> spellings);

} // namespace thunder::python
