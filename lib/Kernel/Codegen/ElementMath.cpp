#include "thunder/Codegen/ElementMath.h"

#include "Float8.h"

#include "thunder/Dialect/Combiner.h"
#include "thunder/Dialect/PrimVisitors.h"

namespace thunder::codegen {
namespace {

Type typeOf(Val anyValue, DType dtype) { return registerType(anyValue.value.getContext(), dtype); }

Val roundedUpperHalf(Val single) {
  Val bits = bitsOf(single);
  return arith(Arith::UnsignedShr, bits + (((bits >> 16) & 1) + 0x7FFF), bits.like(16));
}

Val roundToBf16(Val value) {
  if (value.ir->target.roundsToBf16())
    return bitsOf(convert(value, value.ir->builder.getBF16Type()));
  Val upper = roundedUpperHalf(value);
  return convert(select(isNan(value), upper.like(0x7FC0), upper), typeOf(value, DType::BF16));
}

/// The dtype that signed or floating-point instructions can compute this one's results in.
DType workingDtype(DType dtype) {
  if (dtype == DType::Bool || dtype == DType::U8)
    return DType::I16;
  return isHalf(dtype) ? DType::F32 : dtype;
}

/// C's remainder takes the dividend's sign, and Python's the divisor's.
Val withDivisorSign(Val remainder, Val divisor) {
  Val differs = unequal(remainder, 0) & ((remainder < 0) ^ (divisor < 0));
  return select(differs, remainder + divisor, remainder);
}

/// Reports a zero. The processor traps on that and on the lowest integer over -1, so 1 stands in
/// for both.
struct SafeDivisor {
  SafeDivisor(Val given, Val mask, TargetHooks &target) {
    Val zero = equal(given, 0);
    if (zero.asConstant() != 0)
      target.report({.kind = abi::FaultKind::ZeroDivision, .condition = both(zero, mask)});
    negates = equal(given, -1);
    value = select(zero | negates, given.like(1), given);
  }

  Val negates;
  Val value;
};

Val quotientOf(Val a, Val b, Val mask, TargetHooks &target) {
  if (a.isFloat())
    return a / b;
  SafeDivisor divisor(b, mask, target);
  return select(divisor.negates, -a, a / divisor.value);
}

Val remainderOf(Val a, Val b, Val mask, TargetHooks &target) {
  return a.isFloat() ? target.mathFunction("fmod", {a, b}) : a % SafeDivisor(b, mask, target).value;
}

Val integerPower(Val base, Val exponent) {
  Ir &ir = *base.ir;
  unsigned lanes = std::max(base.lanes(), exponent.lanes());
  Vals initial = {splat(base.like(1), lanes), splat(base, lanes), splat(exponent, lanes)};
  Val power = ir.loop(ir.index(0), ir.index(base.bits() - 1), 1, initial, [](Val, const Vals &v) {
    return Vals{select(unequal(v[2] & 1, 0), v[0] * v[1], v[0]), v[1] * v[1], v[2] >> 1};
  })[0];
  // A negative power truncates to zero, except for those of 1 and -1.
  return select((exponent < 0) & unequal(base, 1) & unequal(base, -1), base.like(0), power);
}

Val shiftBits(bool isLeft, Val a, Val amount) {
  Val tooFar = compare(Compare::UnsignedGe, amount, a.like(int64_t(a.bits())));
  Val limited = select(tooFar, a.like(int64_t(a.bits() - 1)), amount);
  return isLeft ? select(tooFar, a.like(0), a << limited) : a >> limited;
}

Val combineBy(Combiner combiner, Val a, Val b) {
  auto orNan = [&](Val extreme) { return a.isFloat() ? select(isNan(b), b, extreme) : extreme; };
  switch (combiner) {
  case Combiner::Add:
    return a + b;
  case Combiner::Mul:
    return a * b;
  case Combiner::Maximum:
    return orNan(larger(a, b));
  case Combiner::Minimum:
    return orNan(smaller(a, b));
  }
  llvm_unreachable("unknown combiner");
}

/// Whether the prim takes elements as they are, and not in their working dtype.
bool worksOnBits(Operation *prim) {
  using namespace prims;
  return isa<ConvertOp, BitcastOp, CloneOp, WhereOp, BitwiseNotOp, BitwiseAndOp, BitwiseOrOp,
             BitwiseXorOp>(prim);
}

Val applyPrim(Operation *prim, ArrayRef<Val> in, Val mask, TargetHooks &target) {
  using namespace prims;
  using NamedAsInMathH =
      OneOf<ExpOp, Exp2Op, Expm1Op, LogOp, Log10Op, Log1pOp, Log2Op, SinOp, CosOp, TanOp, AsinOp,
            AcosOp, AtanOp, SinhOp, CoshOp, TanhOp, AsinhOp, AcoshOp, AtanhOp, ErfOp, ErfcOp,
            LgammaOp, Atan2Op, HypotOp, NextafterOp>;
  DType from = tensorType(prim->getOperands().back()).getDtype();
  DType to = tensorType(prim->getResult(0)).getDtype();
  Val a = in.front();
  Val b = in.back();
  // clang-format off: a case a line
  return visit<trait::Elementwise, Val>(prim,
      [&](ConvertOp) { return convertElement(a, from, to); },
      [&](BitcastOp) {
        return fromMemory(bitcast(toMemory(a, from), memoryType(prim->getContext(), to)), to);
      },
      [&](CloneOp) { return a; },
      [&](WhereOp) { return select(in[0], in[1], in[2]); },
      [&](BitwiseNotOp) { return ~a; },
      [&](BitwiseAndOp) { return a & b; },
      [&](BitwiseOrOp) { return a | b; },
      [&](BitwiseXorOp) { return a ^ b; },
      [&](BitwiseLeftShiftOp) { return shiftBits(/*isLeft=*/true, a, b); },
      [&](BitwiseRightShiftOp) { return shiftBits(/*isLeft=*/false, a, b); },
      [&](FloorOp) { return round(a, Rounding::Down); },
      [&](CeilOp) { return round(a, Rounding::Up); },
      [&](TruncOp) { return round(a, Rounding::TowardZero); },
      [&](RoundOp) { return round(a, Rounding::ToEven); },
      [&](AbsOp) { return abs(a); },
      [&](NegOp) { return -a; },
      [&](SignbitOp) { return bitsOf(a) < 0; },
      [&](CopysignOp) { return copySign(a, b); },
      [&](SqrtOp) { return sqrt(a); },
      [&](RsqrtOp) { return target.reciprocalRoot(a); },
      [&](EqOp) { return equal(a, b); },
      [&](NeOp) { return unequal(a, b); },
      [&](LtOp) { return a < b; },
      [&](LeOp) { return a <= b; },
      [&](GtOp) { return a > b; },
      [&](GeOp) { return a >= b; },
      [&](AddOp) { return a + b; },
      [&](SubOp) { return a - b; },
      [&](MulOp) { return a * b; },
      [&](FmaOp) { return fma(in[0], in[1], in[2]); },
      [&](MaximumOp) { return combineBy(Combiner::Maximum, a, b); },
      [&](MinimumOp) { return combineBy(Combiner::Minimum, a, b); },
      [&](DivOp) { return quotientOf(a, b, mask, target); },
      [&](FmodOp) { return remainderOf(a, b, mask, target); },
      [&](RemainderOp) { return withDivisorSign(remainderOf(a, b, mask, target), b); },
      [&](PowOp) { return a.isFloat() ? target.mathFunction("pow", in) : integerPower(a, b); },
      [&](NamedAsInMathH) { return target.mathFunction(primName(prim), in); },
      [&](PhiloxOp) -> Val { llvm::report_fatal_error("philox needs an Evaluator's plan"); });
  // clang-format on
}

} // namespace

Type registerType(mlir::MLIRContext *context, DType dtype) {
  mlir::Builder builder(context);
  switch (dtype) {
  case DType::Bool:
    return builder.getI1Type();
  case DType::F16:
    return builder.getF16Type();
  case DType::F32:
    return builder.getF32Type();
  case DType::F64:
    return builder.getF64Type();
  default:
    return builder.getIntegerType(8 * byteWidth(dtype));
  }
}

Type memoryType(mlir::MLIRContext *context, DType dtype) {
  return registerType(context, dtype == DType::Bool ? DType::U8 : dtype);
}

Val fromMemory(Val loaded, DType dtype) {
  return dtype == DType::Bool ? unequal(loaded, 0) : loaded;
}

Val toMemory(Val value, DType dtype) {
  return dtype == DType::Bool ? zeroExtend(value, typeOf(value, DType::U8)) : value;
}

Val convertElement(Val value, DType from, DType to) {
  if (from == to)
    return value;
  if (isFloat8(from))
    return convertElement(widenFloat8(value, from), DType::F32, to);
  if (isFloat8(to))
    return narrowToFloat8(convertElement(value, from, DType::F32), to);
  if (from == DType::BF16) {
    Val bits = zeroExtend(value, typeOf(value, DType::I32)) << 16;
    return convertElement(bitcast(bits, typeOf(value, DType::F32)), DType::F32, to);
  }
  if (from == DType::F16)
    return convertElement(convert(value, typeOf(value, DType::F32)), DType::F32, to);
  // A bf16 holds every integer of 8 bits, so there is nothing to round.
  if (to == DType::BF16 && byteWidth(from) == 1 && !value.ir->target.roundsToBf16()) {
    Val bits = bitsOf(convertElement(value, from, DType::F32));
    return convert(arith(Arith::UnsignedShr, bits, bits.like(16)), typeOf(value, to));
  }
  if (from == DType::Bool || from == DType::U8) {
    DType wide = isExact(to) && byteWidth(to) > 1 ? to : DType::I32;
    return convertElement(zeroExtend(value, typeOf(value, wide)), wide, to);
  }
  if (to == DType::Bool)
    return unequal(value, 0);
  // Eager reaches a half through f32, and a narrow integer by wrapping a wider one.
  if (isHalf(to))
    value = convertElement(value, from, DType::F32);
  else if (isFloat(from) && isExact(to) && byteWidth(to) < 4)
    value = convert(value, typeOf(value, to == DType::U8 ? DType::I64 : DType::I32));
  return to == DType::BF16 ? roundToBf16(value) : convert(value, typeOf(value, to));
}

Val roundBitsToBf16(Val single) {
  return convert(roundedUpperHalf(single), typeOf(single, DType::BF16));
}

Val constantElement(Ir &ir, Attribute number, DType dtype) {
  if (auto real = dyn_cast<mlir::FloatAttr>(number)) {
    if (dtype == DType::F32)
      return ir.constant(ir.builder.getF32FloatAttr(float(real.getValueAsDouble())));
    return convertElement(ir.constant(real), DType::F64, dtype);
  }
  const llvm::APInt &bits = cast<mlir::IntegerAttr>(number).getValue();
  int64_t integer = bits.getBitWidth() == 1 ? int64_t(bits.getBoolValue()) : bits.getSExtValue();
  return convertElement(ir.int64(integer), DType::I64, dtype);
}

Val computeElement(Operation *prim, ArrayRef<Val> operands, Val mask, TargetHooks &target) {
  if (worksOnBits(prim))
    return applyPrim(prim, operands, mask, target);
  DType from = tensorType(prim->getOperands().back()).getDtype();
  DType to = tensorType(prim->getResult(0)).getDtype();
  DType working = workingDtype(from);
  Vals in =
      llvm::map_to_vector<4>(operands, [&](Val v) { return convertElement(v, from, working); });
  Val result = applyPrim(prim, in, mask, target);
  return result.bits() == 1 ? result : convertElement(result, working, to);
}

Val combineElements(Operation *prim, Val a, Val b, TargetHooks &) {
  DType dtype = tensorType(prim->getResult(0)).getDtype();
  DType working = workingDtype(dtype);
  std::optional<Combiner> combiner = combinerOf(prim);
  if (!combiner)
    llvm::report_fatal_error(prim->getName().getStringRef() + " does not combine elements");
  Val result =
      combineBy(*combiner, convertElement(a, dtype, working), convertElement(b, dtype, working));
  return convertElement(result, working, dtype);
}

} // namespace thunder::codegen
