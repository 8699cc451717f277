// A terse way to write arith, scf, vector and LLVM memory ops. A scalar that meets a vector is
// broadcast, and integers are signed unless a name says otherwise.

#pragma once

#include "thunder/Dialect/Types.h"

#include "mlir/IR/Builders.h"

namespace thunder::codegen {

class Ir;
class TargetHooks;
/// Its former name.
using Target = TargetHooks;

/// A scalar, a one-dimensional vector or a pointer; or null.
struct Val {
  Ir *ir = nullptr;
  Value value;

  explicit operator bool() const { return value != nullptr; }
  Type element() const;
  /// 1 for a scalar.
  unsigned lanes() const;
  unsigned bits() const { return element().getIntOrFloatBitWidth(); }
  bool isFloat() const;
  std::optional<int64_t> asConstant() const;

  /// A constant of this element type.
  Val like(double number) const;
  Val like(int64_t number) const;
  Val like(int number) const { return like(int64_t(number)); }
};

using Vals = SmallVector<Val, 4>;

enum class Arith : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  And,
  Or,
  Xor,
  Shl,
  Shr,
  UnsignedDiv,
  UnsignedRem,
  UnsignedShr
};
enum class Compare : uint8_t { Eq, Ne, Lt, Le, Gt, Ge, UnsignedGe };
enum class Rounding : uint8_t { Down, Up, TowardZero, ToEven };

Val arith(Arith op, Val a, Val b);
/// False with a NaN, except for `Ne`.
Val compare(Compare op, Val a, Val b);

template <typename T>
concept Number = std::is_arithmetic_v<T>;

template <Number T>
Val constantLike(Val model, T number) {
  return model.like(std::conditional_t<std::is_integral_v<T>, int64_t, double>(number));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operator tokens
#define THUNDER_OPERATOR(symbol, function, op)                                                     \
  inline Val operator symbol(Val a, Val b) { return function(op, a, b); }                          \
  Val operator symbol(Val a, Number auto b) { return a symbol constantLike(a, b); }                \
  Val operator symbol(Number auto a, Val b) { return constantLike(b, a) symbol b; }
// NOLINTEND(bugprone-macro-parentheses)
THUNDER_OPERATOR(+, arith, Arith::Add)
THUNDER_OPERATOR(-, arith, Arith::Sub)
THUNDER_OPERATOR(*, arith, Arith::Mul)
THUNDER_OPERATOR(/, arith, Arith::Div)
THUNDER_OPERATOR(%, arith, Arith::Rem)
THUNDER_OPERATOR(&, arith, Arith::And)
THUNDER_OPERATOR(|, arith, Arith::Or)
THUNDER_OPERATOR(^, arith, Arith::Xor)
THUNDER_OPERATOR(<<, arith, Arith::Shl)
THUNDER_OPERATOR(>>, arith, Arith::Shr)
THUNDER_OPERATOR(<, compare, Compare::Lt)
THUNDER_OPERATOR(<=, compare, Compare::Le)
THUNDER_OPERATOR(>, compare, Compare::Gt)
THUNDER_OPERATOR(>=, compare, Compare::Ge)
#undef THUNDER_OPERATOR

inline Val equal(Val a, Val b) { return compare(Compare::Eq, a, b); }
Val equal(Val a, Number auto b) { return equal(a, constantLike(a, b)); }
inline Val unequal(Val a, Val b) { return compare(Compare::Ne, a, b); }
Val unequal(Val a, Number auto b) { return unequal(a, constantLike(a, b)); }
inline Val operator~(Val a) { return a ^ -1; }
Val operator-(Val a);
Val isNan(Val a);
Val select(Val condition, Val a, Val b);
/// `a` unless `b` is strictly beyond it, so a NaN in `a` stays and one in `b` is dropped.
inline Val larger(Val a, Val b) { return select(b > a, b, a); }
inline Val smaller(Val a, Val b) { return select(b < a, b, a); }
/// Both conditions; a null one always holds.
inline Val both(Val a, Val b) { return a && b ? a & b : a ? a : b; }

Val fma(Val a, Val b, Val c);
Val abs(Val a);
Val sqrt(Val a);
Val copySign(Val magnitude, Val sign);
Val round(Val a, Rounding rounding);

/// Converts the number, as C does. A float out of an integer's range gives an arbitrary value.
Val convert(Val a, Type element);
Val zeroExtend(Val a, Type element);
Val bitcast(Val a, Type element);
/// The same bits, as more or fewer elements of another width.
Val regroup(Val bits, Type element);
/// The bits of a float, as an integer.
Val bitsOf(Val a);

Val splat(Val a, unsigned lanes);
/// Lanes of `a` and `b`, numbered through both.
Val pickLanes(Val a, Val b, ArrayRef<int64_t> lanes);
Val lane(Val vector, unsigned position);
Val fromLanes(ArrayRef<Val> scalars);
inline constexpr int64_t kTransposeBlock = 8;
/// Turns a square of that many vectors, or of twice as many.
Vals transposeBlock(Vals rows);
/// A mask of the first `count` lanes.
Val lanesBefore(Val count, unsigned lanes);
Val anyLane(Val mask);
Val largestLane(Val integers);
/// Applies a scalar function to each lane, in a loop.
Val mapLanes(ArrayRef<Val> operands, llvm::function_ref<Val(ArrayRef<Val>)> function);

Val toPointer(Val address);
Val addressOf(Val pointer);
/// The address `offset` elements on; a vector of addresses for a vector of offsets.
Val advance(Val pointer, Type element, Val offset);
/// Adjacent elements, or one from each address of a vector. Lanes that are masked off give zero.
/// `aligned` promises that the address is a multiple of the vector's size, or of 16 bytes.
Val load(Val address, Type element, unsigned lanes = 1, Val mask = {}, bool aligned = false);
void store(Val address, Val value, Val mask = {}, bool aligned = false);
/// Asks for a cache line, which need not exist: into the L1 cache if it is wanted `soon`.
void prefetch(Val address, bool soon = true);

/// Writes the body of one function.
class Ir {
public:
  /// Adds an `llvm.func` that returns nothing to `module`.
  Ir(Operation *module, Location location, StringRef name, ArrayRef<Type> parameters,
     TargetHooks &target);

  Operation *function() const { return entry->getParentOp(); }
  Val parameter(unsigned number);
  Val wrap(Value value) { return {this, value}; }
  Val constant(mlir::TypedAttr value);
  Val index(int64_t number);
  Val int64(int64_t number) { return constant(builder.getI64IntegerAttr(number)); }
  /// The vector of indices 0, 1, 2 and so on.
  Val laneNumbers(unsigned lanes);
  /// Calls a function that the module does not define and that returns its first argument's type.
  Val callExternal(StringRef name, ArrayRef<Val> arguments);
  Val callIntrinsic(StringRef name, Type result, ArrayRef<Val> arguments);

  /// Threads `state` through the iterations. A loop with a constant single trip is not a loop.
  Vals loop(Val begin, Val end, int64_t step, const Vals &state,
            llvm::function_ref<Vals(Val, const Vals &)> body);
  Vals loop(Val begin, Val end, Val step, const Vals &state,
            llvm::function_ref<Vals(Val, const Vals &)> body);
  void loop(Val begin, Val end, int64_t step, llvm::function_ref<void(Val)> body);
  Val choose(Val condition, llvm::function_ref<Val()> then, llvm::function_ref<Val()> otherwise);
  void when(Val condition, llvm::function_ref<void()> then,
            llvm::function_ref<void()> otherwise = nullptr);

  template <typename Op, typename... Args>
  Val create(Args &&...args) {
    return wrap(Op::create(builder, location, std::forward<Args>(args)...)->getResult(0));
  }

  OpBuilder builder;
  Location location;
  TargetHooks &target;
  /// Of positions, sizes and offsets: i64, unless the target knows that they fit in less.
  mlir::IntegerType indexType;

private:
  mlir::Block *entry;
  llvm::DenseMap<Attribute, Value> constants;
};

Type pointerType(mlir::MLIRContext *context);
/// The dialects that `Ir` writes.
void registerCodegenDialects(mlir::DialectRegistry &registry);

} // namespace thunder::codegen
