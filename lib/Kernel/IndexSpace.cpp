#include "IndexSpace.h"

namespace thunder::kernel {

using Kind = Expr::Kind;

Expr linearize(ArrayRef<Expr> index, ArrayRef<Expr> strides) {
  Expr offset;
  for (auto [position, stride] : llvm::zip(index, strides))
    offset += position * stride;
  return offset;
}

AxisSet axesOf(ArrayRef<Expr> exprs) {
  AxisSet axes = 0;
  for (const Expr &expr : exprs)
    expr.walk([&](const Expr::Atom &atom) { axes |= atom.kind == Kind::Axis ? only(atom.id) : 0; });
  return axes;
}

/// Only for atoms that are never negative.
std::optional<IndexSpace::Range> IndexSpace::rangeOf(const Expr::Atom &atom) const {
  if (atom.kind == Kind::Axis)
    return Range{0, plan.extents[atom.id] - 1};
  if (atom.kind == Kind::Element)
    return Range{0, plan.nodes[atom.id].exprs[0] - 1};
  if (isLoopInvariant(atom))
    return Expr(atom).isNonNegative() ? std::optional(Range{Expr(atom), Expr(atom)}) : std::nullopt;
  if (!atom.rhs().isNonNegative())
    return std::nullopt;
  if (atom.kind == Kind::Mod)
    return Range{0, atom.rhs() - 1};
  std::optional<Range> dividend = rangeOf(atom.lhs());
  if (atom.kind != Kind::FloorDiv || !dividend || !dividend->lowest.isNonNegative())
    return std::nullopt;
  return Range{floorDiv(dividend->lowest, atom.rhs()), floorDiv(dividend->highest, atom.rhs())};
}

std::optional<IndexSpace::Range> IndexSpace::rangeOf(const Expr &expr) const {
  Range sum{expr.constantTerm(), expr.constantTerm()};
  for (const Expr::Term &term : expr.terms()) {
    Range range{term.coefficient, term.coefficient};
    for (const Expr::Atom &atom : term.factors) {
      std::optional<Range> factor = rangeOf(atom);
      if (!factor)
        return std::nullopt;
      range = {range.lowest * factor->lowest, range.highest * factor->highest};
    }
    sum.lowest += term.coefficient > 0 ? range.lowest : range.highest;
    sum.highest += term.coefficient > 0 ? range.highest : range.lowest;
  }
  return sum;
}

std::optional<bool> IndexSpace::holds(const Expr &expr) const {
  std::optional<Range> range = rangeOf(expr);
  if (range && range->lowest.isNonNegative())
    return true;
  if (range && (-range->highest - 1).isNonNegative())
    return false;
  return std::nullopt;
}

Expr IndexSpace::coarsen(const Expr &condition) const {
  for (const Expr::Term &coarse : condition.terms()) {
    int64_t unit = std::abs(coarse.coefficient);
    Expr fine = condition.constantTerm();
    for (const Expr::Term &term : condition.terms())
      if (term.coefficient % unit != 0)
        fine += Expr(term);
    std::optional<Range> range = fine.isConstant() ? std::nullopt : rangeOf(fine);
    if (range && floorDiv(range->lowest, unit) == floorDiv(range->highest, unit))
      return coarsen(floorDiv(condition - fine, unit) + floorDiv(range->lowest, unit));
  }
  return condition;
}

bool IndexSpace::isBelow(const Expr &expr, const Expr &limit) const {
  return holds(expr) == true && holds(limit - 1 - expr) == true;
}

void IndexSpace::lookForSplit(const Expr &dividend, const Expr &divisor) {
  for (unsigned axis : axesIn(axesOf(dividend) & splittable)) {
    std::optional<Expr> stride = strideAlong(plan, dividend, axis);
    if (wantedSplit || !stride || axesOf(*stride) != 0)
      continue;
    std::optional<Expr> inner = divisor.divideExactly(stride->isNonNegative() ? *stride : -*stride);
    std::optional<Expr> outer = inner ? plan.extents[axis].divideExactly(*inner) : std::nullopt;
    if (outer && *inner != 1 && *outer != 1)
      wantedSplit = Split{axis, *outer, *inner};
  }
}

Expr IndexSpace::divide(const Expr &a, const Expr &divisor) {
  auto [quotient, rest] = a.divide(divisor);
  if (isBelow(rest, divisor))
    return quotient;
  lookForSplit(rest, divisor);
  return quotient + floorDiv(rest, divisor);
}

Expr IndexSpace::remainder(const Expr &a, const Expr &divisor) {
  Expr rest = a.divide(divisor).second;
  if (isBelow(rest, divisor))
    return rest;
  lookForSplit(rest, divisor);
  return mod(rest, divisor);
}

Exprs IndexSpace::reshape(ArrayRef<Expr> index, ArrayRef<Expr> from, ArrayRef<Expr> to) {
  Exprs result(to.size());
  Exprs fromStrides = contiguousStrides(from);
  Exprs toStrides = contiguousStrides(to);
  // Where the two shapes have a stride in common, the dimensions on either side do not mix.
  size_t fromBegin = 0;
  size_t toBegin = 0;
  for (size_t toLast : llvm::seq(to.size())) {
    auto *common = std::find(fromStrides.begin() + fromBegin, fromStrides.end(), toStrides[toLast]);
    if (common == fromStrides.end() || to[toLast] == 1)
      continue;
    Expr position;
    for (size_t dim : llvm::seq<size_t>(fromBegin, common - fromStrides.begin() + 1))
      position = position * from[dim] + index[dim];
    while (to[toBegin] == 1)
      ++toBegin;
    for (size_t dim = toLast; dim > toBegin; --dim) {
      result[dim] = remainder(position, to[dim]);
      position = divide(position, to[dim]);
    }
    result[toBegin] = position;
    fromBegin = common - fromStrides.begin() + 1;
    toBegin = toLast + 1;
  }
  return result;
}

Exprs IndexSpace::indexOf(AxisSet axes, ArrayRef<Expr> sizes) {
  Exprs index;
  Exprs extents;
  for (unsigned axis : axesIn(axes)) {
    index.push_back(axisVariable(axis));
    extents.push_back(plan.extents[axis]);
  }
  return reshape(index, extents, sizes);
}

} // namespace thunder::kernel
