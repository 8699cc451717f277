#include "thunder/Codegen/ElementMath.h"

#include "thunder/Dialect/Traits.h"

#include <cmath>

namespace thunder::codegen {

Reducer::Reducer(Ir &ir, Operation *reduction)
    : ir(&ir), operand(tensorType(reduction->getOperand(0)).getDtype()) {
  StringRef name = primName(reduction);
  kind = name == "sum"           ? Kind::Sum
         : name == "prod"        ? Kind::Product
         : name.ends_with("max") ? Kind::Max
                                 : Kind::Min;
  wantsPosition = name.starts_with("arg");
  // A sum of bools is whether any holds, and their product whether all do.
  if (operand == DType::Bool && kind <= Kind::Product)
    kind = kind == Kind::Sum ? Kind::Max : Kind::Min;
  working = isHalf(operand) ? DType::F32 : byteWidth(operand) == 1 ? DType::I32 : operand;
}

Vals Reducer::identity(unsigned lanes) const {
  Val zero = ir->constant(ir->builder.getZeroAttr(registerType(ir->builder.getContext(), working)));
  Val value;
  if (kind <= Kind::Product)
    value = zero.like(kind == Kind::Product ? 1 : 0);
  else if (operand == DType::Bool)
    value = zero.like(kind == Kind::Min ? 1 : 0);
  else if (zero.isFloat())
    value = zero.like(kind == Kind::Min ? HUGE_VAL : -HUGE_VAL);
  else
    value = zero.like(kind == Kind::Min ? llvm::maxIntN(zero.bits()) : llvm::minIntN(zero.bits()));
  Vals state = {splat(value, lanes)};
  if (wantsPosition)
    state.push_back(splat(ir->index(INT64_MAX), lanes));
  return state;
}

Vals Reducer::start(ArrayRef<Val> operands) const {
  Vals state(operands);
  state[0] = convertElement(state[0], operand, working);
  return state;
}

Vals Reducer::combine(const Vals &a, const Vals &b) const {
  if (kind <= Kind::Product)
    return {kind == Kind::Sum ? a[0] + b[0] : a[0] * b[0]};
  if (!wantsPosition) {
    Val extreme = kind == Kind::Max ? larger(a[0], b[0]) : smaller(a[0], b[0]);
    return {b[0].isFloat() ? select(isNan(b[0]), b[0], extreme) : extreme};
  }
  Val beats = kind == Kind::Max ? b[0] > a[0] : b[0] < a[0];
  Val ties = equal(a[0], b[0]);
  if (a[0].isFloat()) {
    beats = beats | (isNan(b[0]) & ~isNan(a[0]));
    ties = ties | (isNan(b[0]) & isNan(a[0]));
  }
  Val wins = beats | (ties & (b[1] < a[1]));
  return {select(wins, b[0], a[0]), select(wins, b[1], a[1])};
}

Vals Reducer::combineLanes(Vals state) const {
  for (unsigned half = state[0].lanes() / 2; half > 0; half /= 2) {
    auto part = [&](unsigned first) {
      return llvm::map_to_vector<4>(state, [&](Val v) {
        return half == 1
                   ? lane(v, first)
                   : pickLanes(v, v, llvm::to_vector(llvm::seq<int64_t>(first, first + half)));
      });
    };
    Vals low = part(0);
    state = combine(low, part(half));
  }
  return state;
}

Vals Reducer::widen(Vals state) const {
  if (drifts())
    state[0] = convert(state[0], ir->builder.getF64Type());
  return state;
}

Val Reducer::finish(const Vals &state) const {
  if (wantsPosition)
    return state[1];
  Val value = convert(state[0], registerType(ir->builder.getContext(), working));
  return convertElement(value, working, operand);
}

} // namespace thunder::codegen
