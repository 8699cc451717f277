// What each elementwise prim and reduction does to elements, on any target.

#pragma once

#include "thunder/Codegen/Ir.h"
#include "thunder/Kernel/Plan.h"
#include "thunder/Runtime/KernelAbi.h"

namespace thunder::codegen {

/// Bad data, found in the lanes where `condition` holds. For a bad index, the rest describes it.
struct Fault {
  abi::FaultKind kind;
  Val condition;
  Val index;
  Val size;
  int64_t dim = 0;
};

class Evaluator;

/// What differs between targets in computing an element.
class TargetHooks {
public:
  /// For subclasses that call their base by its former name.
  using Target = TargetHooks;

  virtual ~TargetHooks() = default;
  /// A function of f32 or f64 values, by its name in C's `math.h`.
  virtual Val mathFunction(StringRef name, ArrayRef<Val> arguments) = 0;
  virtual void report(const Fault &fault) = 0;
  /// Whether `expr` is known to be a multiple of `lanes`. If so, vectors start at such multiples,
  /// and tensors at multiples of 16 bytes.
  virtual bool isMultiple(const Expr &expr, unsigned lanes) const { return false; }
  /// Stores a whole vector of adjacent elements of an output.
  virtual void storeVector(const kernel::Store &, Val address, Val data, bool aligned) {
    store(address, data, {}, aligned);
  }
  /// Whether an instruction rounds f32 to bf16.
  virtual bool roundsToBf16() const { return false; }
  virtual Val reciprocalRoot(Val a) { return 1 / sqrt(a); }

  /// For reductions: the larger or smaller float, or NaN if either is. Either zero may win a tie.
  virtual Val extreme(bool wantsLarger, Val a, Val b) {
    return select(isNan(b), b, wantsLarger ? larger(a, b) : smaller(a, b));
  }
  /// For the weights in a streaming sum: `exp(a)` for `a <= 0`, accurate next to 1 and exact at 0.
  virtual Val decay(Val a) { return mathFunction("exp", a); }
  /// For the same: `1 / a` for `a >= 1`, to about a unit in the last place.
  virtual Val weight(Val a) { return 1 / a; }

  // Each of these gives null to leave the work to the usual code.

  /// A cheaper way to a node's value.
  virtual Val shortcut(kernel::NodeId, Evaluator &) { return {}; }
  /// Between f32 and the bits of an 8-bit float, rounding as eager does.
  virtual Val widenFloat8(Val bits, DType from) { return {}; }
  virtual Val narrowToFloat8(Val single, DType to) { return {}; }
  /// An index that depends on the symbols alone, if the kernel is told it.
  virtual Val givenIndex(const Expr &) { return {}; }
  /// The quotient of an index that is not negative and one that depends on the symbols alone.
  virtual Val quotient(Val dividend, const Expr &divisor) { return {}; }
};

/// In registers a bool is an i1, and a bf16 is an i16 with its bits. In memory a bool is an i8.
Type registerType(mlir::MLIRContext *context, DType dtype);
Type memoryType(mlir::MLIRContext *context, DType dtype);
Val fromMemory(Val loaded, DType dtype);
Val toMemory(Val value, DType dtype);

Val convertElement(Val value, DType from, DType to);
/// From an f32, which must be no NaN with bits in its lower half.
Val roundBitsToBf16(Val single);
Val constantElement(Ir &ir, Attribute number, DType dtype);
/// Faults count only in the lanes of `mask`, if there is one.
Val computeElement(Operation *prim, ArrayRef<Val> operands, Val mask, TargetHooks &target);
/// By the prim that a scan or scatter names.
Val combineElements(Operation *prim, Val a, Val b, TargetHooks &target);

/// One reduction, as a state and a way to combine two states in any order.
class Reducer {
public:
  Reducer(Ir &ir, const kernel::Node &reduction);

  Vals identity(unsigned lanes) const;
  /// The state of one element, given with its position for an argmax or argmin.
  Vals start(ArrayRef<Val> operands) const;
  Vals combine(const Vals &a, const Vals &b) const;
  /// The state of several elements, each as `start` takes it, in the order of their positions.
  Vals startGroup(ArrayRef<Vals> elements) const;
  /// Combines a vector state's lanes, of which there are a power of two.
  Vals combineLanes(Vals state) const;
  /// The state in the form for long runs: f32 sums become f64. `combine` takes either form.
  Vals widen(Vals state) const;
  /// Only a streaming sum has a `reference`.
  Val finish(const Vals &state, Val reference) const;
  /// Whether `widen` gains accuracy.
  bool drifts() const { return kind == Kind::Sum && working == DType::F32; }

private:
  enum class Kind : uint8_t { Sum, Product, Max, Min };

  Ir *ir;
  Kind kind;
  kernel::Streams streams;
  bool wantsPosition;
  DType operand;
  DType working;
};

} // namespace thunder::codegen
