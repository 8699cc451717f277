#pragma once

#include "thunder/Dialect/Types.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace thunder {

/// An outlined function of a fuser's.
struct OutlinedKernel {
  mlir::func::FuncOp function;
  /// Of its launches.
  SmallVector<StringRef> labels;
};

SmallVector<OutlinedKernel> kernelsOf(mlir::ModuleOp module);

/// The loop nest of each kernel, or of the one with that label if it is not empty.
FailureOr<std::string> printPlans(mlir::ModuleOp module, StringRef label);

} // namespace thunder
