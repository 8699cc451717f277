#pragma once

#include "IndexSpace.h"

#include <map>

namespace thunder::kernel {

/// Adds to a plan the nodes for one element of a tensor, by following the ops that compute it back
/// to the region's inputs. A tensor that is read at two indices is computed twice.
class NodeBuilder {
public:
  /// Where a reduction lies in the loop nest.
  struct Placement {
    Exprs operandIndex;
    Exprs resultIndex;
    Expr position;
    AxisSet reduced;
  };

  NodeBuilder(Plan &plan, IndexSpace &space, ValueRange inputs,
              const llvm::DenseMap<Operation *, Placement> &placements, size_t maxNodes);

  NodeId element(Value tensor, const Exprs &index);
  /// Where in its first operand an `index` or `scatter_at` finds the element at `index`.
  Exprs placeOf(Operation *op, ValueRange indices, ArrayRef<int64_t> dims, const Exprs &index);

  /// Whether the nodes are void: a reduction was read away from its own position, or they are too
  /// many, or an axis has to be split first.
  bool hasFailed() const { return refused || space.wantedSplit.has_value(); }

private:
  NodeId add(Node node);
  NodeId constant(DType dtype, Attribute value);
  NodeId position(DType dtype, const Expr &value);
  std::optional<NodeId> tryLoad(Value tensor, const Exprs &index);
  NodeId branch(ArrayRef<Expr> conditions, llvm::function_ref<NodeId()> then,
                llvm::function_ref<NodeId()> otherwise);

  NodeId compute(Operation *op, const Exprs &index);
  Exprs operandIndex(Operation *indexMap, const Exprs &index);
  NodeId overlay(Value part, ArrayRef<Expr> starts, ArrayRef<int64_t> steps, const Exprs &index,
                 llvm::function_ref<NodeId()> background);
  NodeId concatenation(ArrayRef<Value> pieces, unsigned dim, Exprs index);
  NodeId gather(Operation *op, const Exprs &index);
  NodeId product(Operation *op, const Exprs &index);
  NodeId attention(Operation *op, const Exprs &index);
  /// What a function of attention yields.
  NodeId apply(mlir::Region &function, ArrayRef<NodeId> scalars);
  std::optional<Expr> positionBelow(NodeId node, const Expr &size) const;
  NodeId reduction(Operation *op, const Exprs &index);

  Plan &plan;
  IndexSpace &space;
  const llvm::DenseMap<Operation *, Placement> &placements;
  size_t maxNodes;
  bool refused = false;
  llvm::DenseMap<Value, unsigned> inputNumbers;
  /// The tensors that arguments of attention's functions stand for.
  llvm::DenseMap<Value, Value> captured;
  std::map<std::pair<const void *, Exprs>, NodeId> elements;
  std::map<std::pair<unsigned, Expr>, NodeId> loads;
};

/// Whether a reduction has anything to loop over.
bool isTrueReduction(Operation *op);
/// The sizes that a reduction loops over. For a matrix product: the result's, and then the depth.
/// For attention: the result's, the keys and the depth.
Exprs walkedSizes(Operation *reduction);
/// The tensor whose elements a scan or scatter goes through, and the dimensions where order
/// matters.
Value walkedTensor(Operation *ordered);
SmallVector<int64_t> serialDims(Operation *op);
/// Works out a node's `indices`, `axes` and `passes` from the nodes before it.
void deriveDependencies(const Plan &plan, Node &node);

} // namespace thunder::kernel
