#include "thunder/Kernel/Hints.h"

#include <cmath>

namespace thunder::kernel {
namespace {

// Large enough that a size with no hint is treated as worth vectors and threads.
constexpr double kUnhinted = 256;

double evaluate(const Hints &hints, mlir::DictionaryAttr values, const Expr::Atom &atom) {
  if (atom.isVariable()) {
    auto hint = values ? values.getAs<mlir::IntegerAttr>(Expr(atom).str()) : nullptr;
    return hint ? double(hint.getInt()) : kUnhinted;
  }
  double a = hints(atom.lhs());
  double b = hints(atom.rhs());
  if (atom.kind == Expr::Kind::Max || atom.kind == Expr::Kind::Min)
    return atom.kind == Expr::Kind::Max ? std::max(a, b) : std::min(a, b);
  double quotient = b == 0 ? 0 : std::floor(a / b);
  return atom.kind == Expr::Kind::FloorDiv ? quotient : a - quotient * b;
}

} // namespace

double Hints::operator()(const Expr &expr) const {
  auto sum = double(expr.constantTerm());
  for (const Expr::Term &term : expr.terms()) {
    auto value = double(term.coefficient);
    for (const Expr::Atom &atom : term.factors)
      value *= evaluate(*this, values, atom);
    sum += value;
  }
  return sum;
}

double Hints::bytes(TensorType type) const {
  double total = byteWidth(type.getDtype());
  for (auto [size, stride] : llvm::zip(type.getSizes(), type.getStrides()))
    if (stride != 0)
      total *= (*this)(size);
  return total;
}

} // namespace thunder::kernel
