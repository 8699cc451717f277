#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <compare>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace thunder {

/// An integer polynomial in canonical form, so that equal sizes compare equal. It serves for tensor
/// sizes and strides, and for index arithmetic inside kernels. Division rounds down, as in Python.
class Expr {
public:
  enum class Kind : uint8_t {
    Size,    ///< `s0`: a symbol of the graph that is never negative.
    Number,  ///< `n0`: a symbol of the graph of either sign.
    Axis,    ///< A loop variable of a kernel.
    Element, ///< An index that a kernel read from a tensor and checked.
    FloorDiv,
    Mod,
    Max,
    Min,
  };

  /// A factor that is no polynomial itself: a variable, or an operation on two expressions.
  struct Atom {
    Kind kind;
    unsigned id = 0;
    std::shared_ptr<const std::pair<Expr, Expr>> operands;

    bool isVariable() const { return !operands; }
    const Expr &lhs() const { return operands->first; }
    const Expr &rhs() const { return operands->second; }
    std::strong_ordering operator<=>(const Atom &other) const;
    bool operator==(const Atom &other) const { return std::is_eq(*this <=> other); }
  };

  struct Term {
    int64_t coefficient;
    std::vector<Atom> factors; ///< Sorted, and never empty in an `Expr`.
  };

  enum class Syntax : uint8_t { IR, Python };

  Expr(int64_t value = 0) : constantPart(value) {}
  explicit Expr(const Atom &atom) : Expr(Term{1, {atom}}) {}
  explicit Expr(const Term &term);
  static Expr variable(Kind kind, unsigned id) { return Expr(Atom{kind, id}); }

  /// The expression is `constantTerm()` plus the sum of `terms()`.
  int64_t constantTerm() const { return constantPart; }
  llvm::ArrayRef<Term> terms() const {
    return variablePart ? llvm::ArrayRef<Term>(*variablePart) : llvm::ArrayRef<Term>();
  }

  bool isConstant() const { return !variablePart; }
  std::optional<int64_t> asConstant() const {
    return isConstant() ? std::optional(constantPart) : std::nullopt;
  }
  /// The atom that makes up the whole expression, or null.
  const Atom *asAtom() const;

  /// Whether the form alone proves the value to be at least zero.
  bool isNonNegative() const;
  bool contains(const Atom &variable) const;
  /// Visits every atom, the nested ones included.
  void walk(llvm::function_ref<void(const Atom &)> visit) const;
  /// Replaces each variable for which `replacement` gives a value, and simplifies.
  Expr substitute(llvm::function_ref<std::optional<Expr>(const Atom &)> replacement) const;

  /// A quotient and a rest with `*this == quotient * divisor + rest`, found by long division.
  std::pair<Expr, Expr> divide(const Expr &divisor) const;
  /// The quotient, if `divisor` divides this for every value of the variables.
  std::optional<Expr> divideExactly(const Expr &divisor) const;

  std::string str(Syntax syntax = Syntax::IR) const;

  friend Expr operator+(const Expr &a, const Expr &b);
  friend Expr operator*(const Expr &a, const Expr &b);
  friend Expr operator-(const Expr &a) { return a * -1; }
  friend Expr operator-(const Expr &a, const Expr &b) { return a + -b; }
  Expr &operator+=(const Expr &other) { return *this = *this + other; }
  Expr &operator*=(const Expr &other) { return *this = *this * other; }

  /// Structural: unequal expressions may still have equal values, and the order is not numeric.
  std::strong_ordering operator<=>(const Expr &other) const;
  bool operator==(const Expr &other) const { return std::is_eq(*this <=> other); }

private:
  Expr(int64_t constant, std::vector<Term> terms);

  int64_t constantPart = 0;
  std::shared_ptr<const std::vector<Term>> variablePart;
};

using Exprs = llvm::SmallVector<Expr, 4>;

Expr floorDiv(const Expr &a, const Expr &b);
Expr ceilDiv(const Expr &a, const Expr &b);
Expr mod(const Expr &a, const Expr &b);
Expr max(const Expr &a, const Expr &b);
Expr min(const Expr &a, const Expr &b);
/// `floorDiv`, `mod`, `max` or `min`, chosen by `kind`.
Expr apply(Expr::Kind kind, const Expr &a, const Expr &b);
Expr product(llvm::ArrayRef<Expr> factors);

llvm::hash_code hash_value(const Expr &expr); // NOLINT(readability-identifier-naming)

} // namespace thunder
