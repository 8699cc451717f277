#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::kernel {

/// Index arithmetic that uses the ranges of a plan's axes and checked indices to simplify.
class IndexSpace {
public:
  /// An axis that should become two, the inner one of extent `inner`.
  struct Split {
    unsigned axis;
    Expr outer;
    Expr inner;
  };

  explicit IndexSpace(const Plan &plan) : plan(plan) {}

  Expr divide(const Expr &a, const Expr &divisor);
  Expr remainder(const Expr &a, const Expr &divisor);
  /// The index into a tensor of sizes `to` with the same row-major position.
  Exprs reshape(ArrayRef<Expr> index, ArrayRef<Expr> from, ArrayRef<Expr> to);
  /// The index into a tensor of `sizes` that has as many elements as `axes` have positions.
  Exprs indexOf(AxisSet axes, ArrayRef<Expr> sizes);
  /// Whether `expr >= 0`, if that is the same at every position.
  std::optional<bool> holds(const Expr &expr) const;
  /// An expression that is negative just where `condition` is, without the terms that are too small
  /// to decide that. So a cat of whole rows does not ask about each lane.
  Expr coarsen(const Expr &condition) const;

  /// Set once a division has come up that splitting an axis would remove.
  std::optional<Split> wantedSplit;
  AxisSet splittable = ~AxisSet(0);

private:
  struct Range {
    Expr lowest;
    Expr highest;
  };

  std::optional<Range> rangeOf(const Expr &expr) const;
  std::optional<Range> rangeOf(const Expr::Atom &atom) const;
  bool isBelow(const Expr &expr, const Expr &limit) const;
  void lookForSplit(const Expr &dividend, const Expr &divisor);

  const Plan &plan;
};

Expr linearize(ArrayRef<Expr> index, ArrayRef<Expr> strides);
/// The axes that appear in the expressions.
AxisSet axesOf(ArrayRef<Expr> exprs);

} // namespace thunder::kernel
