#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace thunder {

struct TraceOptions {
  /// What made this stage, for the line `# Constructed by ...`. Empty leaves the line out.
  std::string provenance;
  /// How many levels of operations to show: 1 is the top level only, and a negative number all.
  int depth = -1;
};

/// Prints the public functions of a verified module, at any stage, as Python. On failure it has
/// emitted a located diagnostic.
llvm::FailureOr<std::string> printTrace(mlir::ModuleOp module, const TraceOptions &options = {});

} // namespace thunder
