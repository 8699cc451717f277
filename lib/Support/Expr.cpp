#include "thunder/Support/Expr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <numeric>

namespace thunder {
namespace {

using Atom = Expr::Atom;
using Kind = Expr::Kind;
using Term = Expr::Term;

// IR may hold any 64-bit constant, so overflow has to be defined.
int64_t wrappingAdd(int64_t a, int64_t b) { return int64_t(uint64_t(a) + uint64_t(b)); }
int64_t wrappingMul(int64_t a, int64_t b) { return int64_t(uint64_t(a) * uint64_t(b)); }

/// Higher degrees first. Multiplication preserves this order, which ends the long division.
std::strong_ordering compareFactors(const Term &a, const Term &b) {
  if (a.factors.size() != b.factors.size())
    return b.factors.size() <=> a.factors.size();
  return a.factors <=> b.factors;
}

std::optional<Term> divideTerm(const Term &dividend, const Term &divisor) {
  if (divisor.coefficient == -1 && dividend.coefficient == INT64_MIN)
    return std::nullopt;
  if (dividend.coefficient % divisor.coefficient != 0 ||
      !std::includes(dividend.factors.begin(), dividend.factors.end(), divisor.factors.begin(),
                     divisor.factors.end()))
    return std::nullopt;
  Term quotient{dividend.coefficient / divisor.coefficient, {}};
  std::set_difference(dividend.factors.begin(), dividend.factors.end(), divisor.factors.begin(),
                      divisor.factors.end(), std::back_inserter(quotient.factors));
  return quotient;
}

Expr operation(Kind kind, const Expr &a, const Expr &b) {
  return Expr(Atom{kind, 0, std::make_shared<std::pair<Expr, Expr>>(a, b)});
}

bool isNonNegative(const Atom &atom) {
  switch (atom.kind) {
  case Kind::Number:
    return false;
  case Kind::FloorDiv:
  case Kind::Min:
    return atom.lhs().isNonNegative() && atom.rhs().isNonNegative();
  case Kind::Mod:
    return atom.rhs().isNonNegative();
  case Kind::Max:
    return atom.lhs().isNonNegative() || atom.rhs().isNonNegative();
  default:
    return true;
  }
}

std::string atomText(const Atom &atom, Expr::Syntax syntax) {
  static constexpr const char *names[] = {"s", "n", "i", "e", "floordiv", "mod", "max", "min"};
  std::string name = names[unsigned(atom.kind)];
  if (atom.isVariable())
    return name + std::to_string(atom.id);
  if (syntax == Expr::Syntax::IR || atom.kind == Kind::Max || atom.kind == Kind::Min)
    return name + "(" + atom.lhs().str(syntax) + ", " + atom.rhs().str(syntax) + ")";
  auto grouped = [&](const Expr &e) {
    return e.isConstant() || e.asAtom() ? e.str(syntax) : "(" + e.str(syntax) + ")";
  };
  return "(" + grouped(atom.lhs()) + (atom.kind == Kind::Mod ? " % " : " // ") +
         grouped(atom.rhs()) + ")";
}

} // namespace

std::strong_ordering Atom::operator<=>(const Atom &other) const {
  if (auto order = std::tie(kind, id) <=> std::tie(other.kind, other.id); std::is_neq(order))
    return order;
  return operands == other.operands ? std::strong_ordering::equal : *operands <=> *other.operands;
}

Expr::Expr(const Term &term) {
  if (term.factors.empty())
    constantPart = term.coefficient;
  else if (term.coefficient != 0)
    variablePart = std::make_shared<std::vector<Term>>(1, term);
}

Expr::Expr(int64_t constant, std::vector<Term> terms) : constantPart(constant) {
  llvm::sort(terms, [](const Term &a, const Term &b) { return std::is_lt(compareFactors(a, b)); });
  std::vector<Term> merged;
  for (Term &term : terms) {
    if (!merged.empty() && merged.back().factors == term.factors)
      merged.back().coefficient = wrappingAdd(merged.back().coefficient, term.coefficient);
    else
      merged.push_back(std::move(term));
  }
  llvm::erase_if(merged, [](const Term &term) { return term.coefficient == 0; });
  if (!merged.empty())
    variablePart = std::make_shared<std::vector<Term>>(std::move(merged));
}

const Atom *Expr::asAtom() const {
  if (constantPart != 0 || terms().size() != 1)
    return nullptr;
  const Term &term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.data() : nullptr;
}

bool Expr::isNonNegative() const {
  return constantPart >= 0 && llvm::all_of(terms(), [](const Term &term) {
           return term.coefficient > 0 && llvm::all_of(term.factors, thunder::isNonNegative);
         });
}

void Expr::walk(llvm::function_ref<void(const Atom &)> visit) const {
  for (const Term &term : terms())
    for (const Atom &atom : term.factors) {
      visit(atom);
      if (!atom.isVariable()) {
        atom.lhs().walk(visit);
        atom.rhs().walk(visit);
      }
    }
}

bool Expr::contains(const Atom &variable) const {
  bool found = false;
  walk([&](const Atom &atom) { found |= atom == variable; });
  return found;
}

Expr Expr::substitute(llvm::function_ref<std::optional<Expr>(const Atom &)> replacement) const {
  Expr sum = constantPart;
  for (const Term &term : terms()) {
    Expr value = term.coefficient;
    for (const Atom &atom : term.factors) {
      if (!atom.isVariable())
        value *= apply(atom.kind, atom.lhs().substitute(replacement),
                       atom.rhs().substitute(replacement));
      else if (std::optional<Expr> replaced = replacement(atom))
        value *= *replaced;
      else
        value *= Expr(atom);
    }
    sum += value;
  }
  return sum;
}

std::pair<Expr, Expr> Expr::divide(const Expr &divisor) const {
  if (divisor == 0)
    return {0, *this};
  Term leading = divisor.isConstant() ? Term{divisor.constantPart, {}} : divisor.terms().front();
  Expr quotient;
  Expr rest;
  Expr pending = *this;
  while (!pending.isConstant()) {
    Term first = pending.terms().front();
    if (std::optional<Term> step = divideTerm(first, leading)) {
      quotient += Expr(*step);
      pending = pending - Expr(*step) * divisor;
    } else {
      rest += Expr(first);
      pending = pending - Expr(first);
    }
  }
  int64_t whole = 0;
  if (divisor.isConstant())
    whole = leading.coefficient == -1
                ? wrappingMul(pending.constantPart, -1)
                : llvm::divideFloorSigned(pending.constantPart, leading.coefficient);
  return {quotient + whole, rest + pending - whole * divisor};
}

std::optional<Expr> Expr::divideExactly(const Expr &divisor) const {
  auto [quotient, rest] = divide(divisor);
  return divisor != 0 && rest == 0 ? std::optional(quotient) : std::nullopt;
}

std::string Expr::str(Syntax syntax) const {
  std::string text;
  auto append = [&](int64_t coefficient, llvm::ArrayRef<Atom> factors) {
    bool subtract = coefficient < 0 && coefficient != INT64_MIN;
    if (!text.empty())
      text += subtract ? " - " : " + ";
    else if (subtract)
      text += "-";
    llvm::SmallVector<std::string> parts;
    if (int64_t shown = subtract ? -coefficient : coefficient; shown != 1 || factors.empty())
      parts.push_back(std::to_string(shown));
    for (const Atom &atom : factors)
      parts.push_back(atomText(atom, syntax));
    text += llvm::join(parts, "*");
  };
  for (const Term &term : terms())
    append(term.coefficient, term.factors);
  if (constantPart != 0 || text.empty())
    append(constantPart, {});
  return text;
}

Expr operator+(const Expr &a, const Expr &b) {
  int64_t constant = wrappingAdd(a.constantPart, b.constantPart);
  if (a.isConstant() || b.isConstant()) {
    Expr sum = a.isConstant() ? b : a;
    sum.constantPart = constant;
    return sum;
  }
  std::vector<Term> terms = a.terms().vec();
  llvm::append_range(terms, b.terms());
  return {constant, std::move(terms)};
}

Expr operator*(const Expr &a, const Expr &b) {
  int64_t constant = wrappingMul(a.constantPart, b.constantPart);
  if (a.isConstant() && b.isConstant())
    return constant;
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  std::vector<Term> terms;
  for (const Term &term : b.terms())
    if (a.constantPart != 0)
      terms.push_back({wrappingMul(term.coefficient, a.constantPart), term.factors});
  for (const Term &left : a.terms()) {
    if (b.constantPart != 0)
      terms.push_back({wrappingMul(left.coefficient, b.constantPart), left.factors});
    for (const Term &right : b.terms()) {
      Term &term = terms.emplace_back(Term{wrappingMul(left.coefficient, right.coefficient), {}});
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(),
                 right.factors.end(), std::back_inserter(term.factors));
    }
  }
  return {constant, std::move(terms)};
}

std::strong_ordering Expr::operator<=>(const Expr &other) const {
  if (variablePart != other.variablePart) {
    if (terms().size() != other.terms().size())
      return terms().size() <=> other.terms().size();
    for (auto [a, b] : llvm::zip(terms(), other.terms())) {
      if (auto order = compareFactors(a, b); std::is_neq(order))
        return order;
      if (a.coefficient != b.coefficient)
        return a.coefficient <=> b.coefficient;
    }
  }
  return constantPart <=> other.constantPart;
}

Expr floorDiv(const Expr &a, const Expr &b) {
  if (b == 0)
    return operation(Kind::FloorDiv, a, b);
  auto [quotient, rest] = a.divide(b);
  if (rest == 0 || (rest.isConstant() && b.isConstant()))
    return quotient;
  int64_t divisor = b.asConstant().value_or(0);
  if (divisor <= 0)
    return quotient + operation(Kind::FloorDiv, rest, b);

  const Atom *inner = rest.asAtom();
  if (inner && inner->kind == Kind::FloorDiv && inner->rhs().isNonNegative())
    return quotient + floorDiv(inner->lhs(), inner->rhs() * b);
  int64_t common = divisor;
  for (const Term &term : rest.terms())
    common = std::gcd(common, term.coefficient % divisor);
  return quotient + operation(Kind::FloorDiv, rest.divide(common).first, divisor / common);
}

Expr ceilDiv(const Expr &a, const Expr &b) { return floorDiv(a + b - 1, b); }

Expr mod(const Expr &a, const Expr &b) {
  if (b == 0)
    return operation(Kind::Mod, a, b);
  Expr rest = a.divide(b).second;
  if (rest == 0 || (rest.isConstant() && b.isConstant()))
    return rest;
  return operation(Kind::Mod, rest, b);
}

namespace {

/// Whether `a >= b` for every value of the variables. Constants may be too far apart to subtract.
bool isAtLeast(const Expr &a, const Expr &b) {
  return a.constantTerm() >= b.constantTerm() &&
         ((a - a.constantTerm()) - (b - b.constantTerm())).isNonNegative();
}

} // namespace

Expr max(const Expr &a, const Expr &b) {
  if (isAtLeast(a, b) || isAtLeast(b, a))
    return isAtLeast(a, b) ? a : b;
  return operation(Kind::Max, std::min(a, b), std::max(a, b));
}

Expr min(const Expr &a, const Expr &b) {
  if (isAtLeast(a, b) || isAtLeast(b, a))
    return isAtLeast(a, b) ? b : a;
  return operation(Kind::Min, std::min(a, b), std::max(a, b));
}

Expr apply(Kind kind, const Expr &a, const Expr &b) {
  switch (kind) {
  case Kind::FloorDiv:
    return floorDiv(a, b);
  case Kind::Mod:
    return mod(a, b);
  case Kind::Max:
    return max(a, b);
  default:
    return min(a, b);
  }
}

Expr product(llvm::ArrayRef<Expr> factors) {
  return std::accumulate(factors.begin(), factors.end(), Expr(1), std::multiplies<>());
}

llvm::hash_code hash_value(const Expr &expr) {
  llvm::hash_code hash = llvm::hash_value(expr.constantTerm());
  for (const Term &term : expr.terms()) {
    hash = llvm::hash_combine(hash, term.coefficient);
    for (const Atom &atom : term.factors)
      hash = atom.isVariable() ? llvm::hash_combine(hash, atom.kind, atom.id)
                               : llvm::hash_combine(hash, atom.kind, atom.lhs(), atom.rhs());
  }
  return hash;
}

} // namespace thunder
