#include "Tables.h"

#include "mlir/IR/Diagnostics.h"

namespace thunder::exporter {
namespace {

using format::SizeOp;
using Kind = Expr::Kind;

SizeOp operationOf(Kind kind) {
  switch (kind) {
  case Kind::FloorDiv:
    return SizeOp::FloorDiv;
  case Kind::Mod:
    return SizeOp::Mod;
  case Kind::Max:
    return SizeOp::Max;
  default:
    return SizeOp::Min;
  }
}

} // namespace

format::DType exportDType(DType dtype) {
  static_assert(unsigned(format::DType::MAX) == getMaxEnumValForDType(),
                "the schema lists the dialect's dtypes, in the same order");
  return format::DType(dtype);
}

uint32_t Tables::size(const Expr &expr) {
  if (expr.isConstant())
    return constant(expr.constantTerm());
  if (auto known = sizes.find(expr); known != sizes.end())
    return known->second;

  std::optional<uint32_t> sum;
  auto accumulate = [&](std::optional<uint32_t> &total, SizeOp op, uint32_t operand) {
    total = total ? node(op, *total, operand) : operand;
  };
  for (const Expr::Term &term : expr.terms()) {
    std::optional<uint32_t> product;
    for (const Expr::Atom &factor : term.factors)
      accumulate(product, SizeOp::Mul, atom(factor));
    if (term.coefficient != 1)
      accumulate(product, SizeOp::Mul, constant(term.coefficient));
    accumulate(sum, SizeOp::Add, *product);
  }
  if (expr.constantTerm() != 0)
    accumulate(sum, SizeOp::Add, constant(expr.constantTerm()));
  return sizes[expr] = *sum;
}

uint32_t Tables::atom(const Expr::Atom &atom) {
  if (!atom.isVariable()) {
    uint32_t lhs = size(atom.lhs());
    return node(operationOf(atom.kind), lhs, size(atom.rhs()));
  }
  if (auto known = sizes.find(Expr(atom)); known != sizes.end())
    return known->second;
  unbound = unbound.value_or(Expr(atom));
  return constant(0);
}

uint32_t Tables::node(SizeOp op, uint32_t lhs, uint32_t rhs) {
  auto [entry, isNew] = operations.try_emplace({op, lhs, rhs}, sizeCount());
  if (isNew) {
    format::SizeNodeT &added = append(program.sizes);
    added.op = op;
    added.lhs = lhs;
    added.rhs = rhs;
  }
  return entry->second;
}

uint32_t Tables::constant(int64_t value) {
  auto [entry, isNew] = sizes.try_emplace(value, sizeCount());
  if (isNew)
    append(program.sizes).value = value;
  return entry->second;
}

uint32_t Tables::type(TensorType type) {
  auto [entry, isNew] = types.try_emplace(type, program.types.size());
  if (isNew) {
    format::TensorTypeT &added = append(program.types);
    added.dtype = exportDType(type.getDtype());
    added.device = type.getDevice().str();
    for (const Expr &extent : type.getSizes())
      added.sizes.push_back(size(extent));
    for (const Expr &stride : type.getStrides())
      added.strides.push_back(size(stride));
  }
  return entry->second;
}

std::optional<uint32_t> Tables::bind(const Expr &expr) {
  const Expr::Atom *symbol = expr.asAtom();
  if (!symbol || (symbol->kind != Kind::Size && symbol->kind != Kind::Number) ||
      !sizes.try_emplace(expr, sizeCount()).second)
    return std::nullopt;
  append(program.sizes).op = symbol->kind == Kind::Size ? SizeOp::Symbol : SizeOp::SignedSymbol;
  return sizeCount() - 1;
}

bool Tables::isBound(const Expr &expr) const {
  bool bound = true;
  expr.walk(
      [&](const Expr::Atom &atom) { bound &= !atom.isVariable() || sizes.contains(Expr(atom)); });
  return bound;
}

LogicalResult Tables::reportUnbound(Location location) const {
  if (!unbound)
    return success();
  return mlir::emitError(location)
         << "the symbol " << unbound->str() << " is needed here, but is not yet a whole size, "
         << "stride or int among the graph's arguments or the results of a call that binds";
}

uint32_t Tables::define(Value value) {
  return slots[value] = freeSlots.empty() ? program.slot_count++ : freeSlots.pop_back_val();
}

uint32_t Tables::forget(Value value) {
  uint32_t had = slot(value);
  slots.erase(value);
  return had;
}

} // namespace thunder::exporter
