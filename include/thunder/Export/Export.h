#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace thunder {

/// Serializes the one public function of a module that has been through the whole pipeline, as the
/// bytes that `runtime::Program` loads. On failure it has emitted a located diagnostic.
llvm::FailureOr<std::string> exportProgram(mlir::ModuleOp module);

} // namespace thunder
