#pragma once

#include "thunder/Dialect/Types.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace thunder {

/// Nothing unless all are tensors of constant sizes and strides.
std::optional<int64_t> staticElements(mlir::TypeRange types);

/// The values of a graph that do not change between calls, and the ops that are to compute them
/// once.
class FrozenOps {
public:
  /// Begins with the marked arguments, and the results of what is computed once already.
  explicit FrozenOps(mlir::func::FuncOp graph);

  bool empty() const { return values.empty(); }
  bool contains(Value value) const { return values.contains(value); }
  /// Whether its operands are frozen, it names no symbol, and its results are static and neither
  /// leave nor change.
  bool canCompute(Operation *op) const;
  /// Unless it `isWorthKeeping`, the op also stays in the graph for the users that do.
  void add(Operation *op, bool isWorthKeeping);
  /// Moves the ops to a subgraph. Gives the op that invokes it, or null if nothing is to be kept.
  Operation *outline(StringRef name);

private:
  mlir::func::FuncOp graph;
  llvm::DenseSet<Value> values;
  SmallVector<Operation *> admitted;
  SmallVector<Operation *> cheap;
  llvm::DenseSet<Operation *> moved;
};

} // namespace thunder
