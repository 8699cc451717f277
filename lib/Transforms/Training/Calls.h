// Reading and writing calls of torch ops, for the passes that work before decomposition.

#pragma once

#include "thunder/Dialect/Call.h"

#include <variant>

namespace thunder::training {

/// Whether `op` calls one of these operators, which are in `aten` unless they say otherwise.
bool calls(Operation *op, ArrayRef<StringRef> names);
/// A positional argument; null if the call leaves it out.
Attribute argumentAt(Operation *call, size_t position);
std::optional<int64_t> integerAt(Operation *call, size_t position);
/// Null unless that positional argument is an SSA value.
Value operandAt(Operation *call, size_t position);

enum class Policy : uint8_t {
  Forward,
  Save,      ///< Backward must not repeat it.
  Recompute, ///< Forward must not save its results.
  Gradient,  ///< Only backward needs it, but forward may run it instead.
  Backward,  ///< Only backward can run it.
};
Policy policyOf(Operation *op);
void setPolicy(Operation *op, Policy policy);
inline bool isOfBackward(Operation *op) { return policyOf(op) >= Policy::Gradient; }

/// Erases those of `ops`, which are in order, that have no users and no effect.
void eraseUnused(ArrayRef<Operation *> ops);

class CallWriter {
public:
  /// An SSA value, a literal, or a list of either.
  struct Argument {
    Argument(Value operand) : content(operand) {}
    Argument(const SmallVector<Value> &operands) : content(operands) {}
    Argument(Attribute literal) : content(literal) {}
    Argument(const Expr &size) : content(size) {}
    Argument(const Exprs &sizes) : content(sizes) {}
    Argument(ArrayRef<Expr> sizes) : content(Exprs(sizes)) {}

    std::variant<Value, SmallVector<Value>, Attribute, Expr, Exprs> content;
  };

  /// Writes before `place`. The new ops get the source line and the policy of `model`.
  CallWriter(Operation *place, Operation *model) : builder(place), model(model) {}

  /// The keywords name the last arguments.
  Operation *write(StringRef name, mlir::TypeRange results, ArrayRef<Argument> arguments,
                   ArrayRef<StringRef> keywords = {});
  Value call(StringRef name, TensorType result, ArrayRef<Argument> arguments,
             ArrayRef<StringRef> keywords = {}) {
    return write(name, result, arguments, keywords)->getResult(0);
  }
  Value callView(StringRef name, TensorType result, ArrayRef<Argument> arguments);
  /// `op` once more, with these operands and results.
  Operation *repeat(Operation *op, ValueRange operands, mlir::TypeRange results);

  /// It copies unless the elements are known to lie in row-major order.
  Value reshape(Value a, ArrayRef<Expr> sizes);
  Value slice(Value a, int64_t dim, const Expr &begin, const Expr &end);
  /// Nothing is written if `a` has the dtype.
  Value convert(Value a, DType dtype);
  Value full(TensorType type, Attribute literal);
  Value empty(TensorType type);
  Attribute dtype(DType dtype);
  Attribute device(TensorType type);

  OpBuilder builder;

private:
  void adopt(Operation *added, Operation *origin) const;

  Operation *model;
};

} // namespace thunder::training
