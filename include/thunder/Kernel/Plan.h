// What a region computes, as one loop nest. Nothing here depends on the target.

#pragma once

#include "thunder/Kernel/Hints.h"

namespace thunder::kernel {

using NodeId = unsigned;
/// Bit `i` stands for axis `i`.
using AxisSet = uint64_t;

inline AxisSet only(unsigned axis) { return AxisSet(1) << axis; }
SmallVector<unsigned> axesIn(AxisSet set);
inline Expr axisVariable(unsigned axis) { return Expr::variable(Expr::Kind::Axis, axis); }

/// What a sum adds up, for its operand `x` and a `reference` that is known only when the pass ends.
enum class Streams : uint8_t {
  No,           ///< `x`
  Exponentials, ///< `exp(x - reference)`
  Squares,      ///< `(x - reference)^2`
};

/// One element, as a function of the loop axes. Views have become index expressions, which may name
/// a `CheckedIndex` node as an `Element` variable.
struct Node {
  enum class Kind : uint8_t {
    Constant,     ///< `value`, converted to the dtype.
    Position,     ///< The value of `exprs[0]`.
    Load,         ///< The element of input `source` at offset `exprs[0]`.
    Compute,      ///< The elementwise prim `op`, applied to the operands.
    Branch,       ///< Operand 0 if no expression is negative, else operand 1. The other is unsafe.
    CheckedIndex, ///< The operand, if `op` accepts it in dimension `source` of size `exprs[0]`.
    Reduce,       ///< The reduction `op` of operand 0 over `reduced`. Operand 1 is its position.
                  ///< A matrix product sums the products of two loads or prologues.
    Scan,         ///< The operand, combined by `op` with those before it along the serial axes.
  };

  Kind kind;
  DType dtype;
  SmallVector<NodeId, 3> operands;
  SmallVector<Expr, 1> exprs;
  Operation *op = nullptr;
  Attribute value;
  unsigned source = 0;
  AxisSet reduced = 0;
  Streams streams = Streams::No;
  NodeId reference = 0;

  /// The `CheckedIndex` nodes that `exprs` name.
  SmallVector<NodeId, 1> indices;
  /// The axes along which the element varies.
  AxisSet axes = 0;
  /// How many passes over the reduced axes must end before the element is known.
  unsigned passes = 0;

  /// How many values a reduction carries from one element to the next.
  unsigned stateSize() const {
    return streams == Streams::Squares ? 4 : streams == Streams::Exponentials ? 2 : operands.size();
  }
};

struct Store {
  unsigned output;
  NodeId value;
  Expr offset;
  /// All axes, or those that a reduction keeps.
  AxisSet axes;
  /// The input in whose memory the output lies, if it has none of its own.
  std::optional<unsigned> destination;
};

struct Plan {
  /// Outermost first, so the last axis is the one along which memory is densest. None has extent 1.
  Exprs extents;
  /// Each comes after those it depends on.
  std::vector<Node> nodes;
  /// An empty output has none, and a cat may have one for each piece.
  SmallVector<Store> stores;
  /// What the reductions reduce. Anything at the same position of the other axes can use their
  /// results. A kernel may also hold cross reductions, over just those other axes, as the backward
  /// of a norm does; then `reduced` is the last axis, and their results lead only to stores along
  /// it.
  AxisSet reduced = 0;
  /// The scan or scatter of a kernel that has one, and then no reductions. A scatter's only store
  /// has an offset that names checked indices.
  Operation *ordered = nullptr;
  /// The axes that `ordered` has to walk in row-major order.
  AxisSet serial = 0;

  SmallVector<TensorType> inputs;
  SmallVector<TensorType> outputs;
  Hints hints;

  AxisSet allAxes() const { return only(extents.size()) - 1; }
  AxisSet kept() const { return allAxes() & ~reduced; }
  bool scatters() const;
  /// Whether the reductions are matrix products. Then one axis is reduced, and no store has it.
  bool multiplies() const;
  /// Whether they are the two of `Attention.h`.
  bool attends() const;
  /// The store whose destination is `input`, or null.
  const Store *storeOver(unsigned input) const;
  Expr count(AxisSet axes) const;
  /// The row-major position within `axes`.
  Expr position(AxisSet axes) const;
  SmallVector<NodeId> reductionsOver(AxisSet axes) const;
  SmallVector<NodeId> crossReductions() const { return reductionsOver(kept()); }
  /// How often the reduced axes must be walked.
  unsigned numPasses() const;
  /// The share of the iterations in which each node is computed, guessing that branches split
  /// evenly.
  std::vector<double> frequencies() const;
};

bool isLoopInvariant(const Expr::Atom &factor);
/// How far `expr` moves with each step along `axis`; nothing if the steps can differ.
std::optional<Expr> strideAlong(const Plan &plan, const Expr &expr, unsigned axis);

/// A rough count of the instructions that an elementwise prim takes.
unsigned primCost(Operation *op);
unsigned nodeCost(const Node &node);
/// Whether a prim can meet data for which eager raises.
bool canFail(Operation *op);

/// Plans `ops`, which are in order and compute `outputs` from `inputs`. Gives nothing if no single
/// loop nest can do that, or if its code would be out of proportion to the ops.
std::optional<Plan> analyze(ArrayRef<Operation *> ops, ValueRange inputs, ValueRange outputs,
                            const Hints &hints);
/// Plans an outlined region, or emits an error at it.
FailureOr<Plan> analyzeFunction(Operation *function);

/// How many elements a scan or scatter takes one after another; 1 for any other prim.
Expr serialLength(Operation *op);

/// What every fuser that builds on `analyze` has to refuse.
std::optional<std::string> whyUnplannable(Operation *op);

} // namespace thunder::kernel
