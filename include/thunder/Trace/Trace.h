#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace thunder {

/// On a graph: where its caller puts `None` among the results, as an array of rising positions.
inline constexpr llvm::StringLiteral kNoneOutputsAttr = "thunder.none_outputs";

struct TraceOptions {
  /// What made this stage, for the line `# Constructed by ...`. Empty leaves the line out.
  std::string provenance;
  /// How many levels of operations to show: 1 is the top level only, and a negative number all.
  int depth = -1;
  /// For a backward graph: the operators, as the user spelled them, whose gradients show as one
  /// call of `<name>_vjp`.
  std::vector<std::string> vjps;
  /// Whether to write the statements as a JSON array, in place of Python.
  bool asJson = false;
};

/// Prints the public functions of a verified module, at any stage, as Python. On failure it has
/// emitted a located diagnostic.
llvm::FailureOr<std::string> printTrace(mlir::ModuleOp module, const TraceOptions &options = {});

} // namespace thunder
