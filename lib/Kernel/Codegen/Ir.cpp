#include "thunder/Codegen/Ir.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace LLVM = mlir::LLVM;
namespace math = mlir::math;
namespace ops = mlir::arith;
namespace scf = mlir::scf;
namespace vector = mlir::vector;

namespace thunder::codegen {
namespace {

Type shaped(Type element, unsigned lanes) {
  return lanes == 1 ? element : mlir::VectorType::get(lanes, element);
}

/// Broadcasts the scalars among `values` to the lanes of the others.
template <typename... Values>
void align(Values &...values) {
  unsigned lanes = std::max({values.lanes()...});
  ((values = splat(values, lanes)), ...);
}

SmallVector<Value> unwrap(ArrayRef<Val> values) {
  return llvm::map_to_vector(values, [](Val v) { return v.value; });
}

Vals wrapAll(Ir &ir, ValueRange values) {
  return llvm::map_to_vector<4>(values, [&](Value v) { return ir.wrap(v); });
}

/// Folds index arithmetic as it is written, so that static loop bounds are constants.
template <typename Op>
Val folded(Val a, Val b) {
  return a.ir->wrap(a.ir->builder.createOrFold<Op>(a.ir->location, a.value, b.value));
}

template <typename IntOp, typename FloatOp>
Val byType(Val a, Val b) {
  return a.isFloat() ? a.ir->create<FloatOp>(a.value, b.value) : folded<IntOp>(a, b);
}

template <typename Op>
Val castTo(Val a, Type element) {
  return a.ir->create<Op>(shaped(element, a.lanes()), a.value);
}

unsigned alignmentOf(Type element, unsigned lanes = 1) {
  return std::min(element.getIntOrFloatBitWidth() / 8 * lanes, 16U);
}

} // namespace

Type Val::element() const { return mlir::getElementTypeOrSelf(value); }

unsigned Val::lanes() const {
  auto type = dyn_cast<mlir::VectorType>(value.getType());
  return type ? type.getNumElements() : 1;
}

bool Val::isFloat() const { return isa<mlir::FloatType>(element()); }

std::optional<int64_t> Val::asConstant() const {
  mlir::IntegerAttr number;
  if (!mlir::matchPattern(value, mlir::m_Constant(&number)))
    return std::nullopt;
  return number.getValue().getSExtValue();
}

Val Val::like(double number) const { return ir->constant(mlir::FloatAttr::get(element(), number)); }

Val Val::like(int64_t number) const {
  if (isFloat())
    return like(double(number));
  return ir->constant(mlir::IntegerAttr::get(element(), llvm::APInt(bits(), number, true, true)));
}

Val arith(Arith op, Val a, Val b) {
  align(a, b);
  switch (op) {
  case Arith::Add:
    return byType<ops::AddIOp, ops::AddFOp>(a, b);
  case Arith::Sub:
    return byType<ops::SubIOp, ops::SubFOp>(a, b);
  case Arith::Mul:
    return byType<ops::MulIOp, ops::MulFOp>(a, b);
  case Arith::Div:
    return byType<ops::DivSIOp, ops::DivFOp>(a, b);
  case Arith::Rem:
    return folded<ops::RemSIOp>(a, b);
  case Arith::And:
    return folded<ops::AndIOp>(a, b);
  case Arith::Or:
    return folded<ops::OrIOp>(a, b);
  case Arith::Xor:
    return folded<ops::XOrIOp>(a, b);
  case Arith::Shl:
    return folded<ops::ShLIOp>(a, b);
  case Arith::Shr:
    return folded<ops::ShRSIOp>(a, b);
  case Arith::UnsignedDiv:
    return folded<ops::DivUIOp>(a, b);
  case Arith::UnsignedRem:
    return folded<ops::RemUIOp>(a, b);
  case Arith::UnsignedShr:
    return folded<ops::ShRUIOp>(a, b);
  }
  llvm_unreachable("the switch is complete");
}

Val compare(Compare op, Val a, Val b) {
  using F = ops::CmpFPredicate;
  using I = ops::CmpIPredicate;
  static constexpr F floats[] = {F::OEQ, F::UNE, F::OLT, F::OLE, F::OGT, F::OGE, F::UGE};
  static constexpr I integers[] = {I::eq, I::ne, I::slt, I::sle, I::sgt, I::sge, I::uge};
  align(a, b);
  Ir &ir = *a.ir;
  if (a.isFloat())
    return ir.create<ops::CmpFOp>(floats[unsigned(op)], a.value, b.value);
  return ir.wrap(
      ir.builder.createOrFold<ops::CmpIOp>(ir.location, integers[unsigned(op)], a.value, b.value));
}

Val operator-(Val a) { return a.isFloat() ? a.ir->create<ops::NegFOp>(a.value) : 0 - a; }

Val isNan(Val a) { return unequal(a, a); }

Val select(Val condition, Val a, Val b) {
  align(condition, a, b);
  if (std::optional<int64_t> known = condition.asConstant())
    return *known != 0 ? a : b;
  return a.ir->create<ops::SelectOp>(condition.value, a.value, b.value);
}

Val fma(Val a, Val b, Val c) {
  align(a, b, c);
  return a.ir->create<math::FmaOp>(a.value, b.value, c.value);
}

Val abs(Val a) { return a.isFloat() ? a.ir->create<math::AbsFOp>(a.value) : larger(a, -a); }

Val sqrt(Val a) { return a.ir->create<math::SqrtOp>(a.value); }

Val copySign(Val magnitude, Val sign) {
  align(magnitude, sign);
  return sign.ir->create<math::CopySignOp>(magnitude.value, sign.value);
}

Val round(Val a, Rounding rounding) {
  switch (rounding) {
  case Rounding::Down:
    return a.ir->create<math::FloorOp>(a.value);
  case Rounding::Up:
    return a.ir->create<math::CeilOp>(a.value);
  case Rounding::TowardZero:
    return a.ir->create<math::TruncOp>(a.value);
  case Rounding::ToEven:
    return a.ir->create<math::RoundEvenOp>(a.value);
  }
  llvm_unreachable("the switch is complete");
}

Val convert(Val a, Type element) {
  if (a.element() == element)
    return a;
  bool widens = element.getIntOrFloatBitWidth() > a.bits();
  if (a.isFloat() && isa<mlir::FloatType>(element))
    return widens ? castTo<ops::ExtFOp>(a, element) : castTo<ops::TruncFOp>(a, element);
  if (a.isFloat())
    return a.ir->create<LLVM::FreezeOp>(castTo<ops::FPToSIOp>(a, element).value);
  if (isa<mlir::FloatType>(element))
    return castTo<ops::SIToFPOp>(a, element);
  return widens ? castTo<ops::ExtSIOp>(a, element) : castTo<ops::TruncIOp>(a, element);
}

Val zeroExtend(Val a, Type element) { return castTo<ops::ExtUIOp>(a, element); }

Val bitcast(Val a, Type element) {
  return a.element() == element ? a : castTo<ops::BitcastOp>(a, element);
}

Val bitsOf(Val a) { return bitcast(a, a.ir->builder.getIntegerType(a.bits())); }

Val splat(Val a, unsigned lanes) {
  if (a.lanes() == lanes)
    return a;
  auto type = mlir::VectorType::get(lanes, a.element());
  if (Attribute scalar; mlir::matchPattern(a.value, mlir::m_Constant(&scalar)))
    return a.ir->constant(mlir::DenseElementsAttr::get(type, scalar));
  return a.ir->create<vector::BroadcastOp>(type, a.value);
}

Val pickLanes(Val a, Val b, ArrayRef<int64_t> lanes) {
  return a.ir->create<LLVM::ShuffleVectorOp>(a.value, b.value, llvm::to_vector_of<int32_t>(lanes));
}

Val lane(Val values, unsigned position) {
  if (values.lanes() == 1)
    return values;
  return values.ir->create<vector::ExtractOp>(values.value, int64_t(position));
}

Val fromLanes(ArrayRef<Val> scalars) {
  Val first = scalars.front();
  return first.ir->create<vector::FromElementsOp>(shaped(first.element(), scalars.size()),
                                                  unwrap(scalars));
}

// Three rounds, each of which is one instruction a row on x86 and Arm.
Val regroup(Val bits, Type element) {
  if (bits.element() == element)
    return bits;
  int64_t lanes = bits.lanes() * bits.bits() / element.getIntOrFloatBitWidth();
  Type type = lanes == 1 ? element : mlir::VectorType::get(lanes, element);
  return bits.ir->create<mlir::LLVM::BitcastOp>(type, bits.value);
}

Val Ir::callIntrinsic(StringRef name, Type result, ArrayRef<Val> arguments) {
  return create<mlir::LLVM::CallIntrinsicOp>(
      result, builder.getStringAttr(name),
      llvm::map_to_vector(arguments, [](Val argument) { return argument.value; }));
}

Vals transposeBlock(Vals rows) {
  auto size = int64_t(rows.size());
  // Each round exchanges one bit of the row's number with one of the lane's.
  for (int64_t distance = 1; distance < size; distance *= 2) {
    auto mask = [&](int64_t upper) {
      return llvm::map_to_vector(llvm::seq(size), [&](int64_t i) {
        // This interleaving is a faster instruction, for which rows change places in the end.
        if (distance == 1)
          return (i & 1) * size + (i & ~3) + (i >> 1 & 1) + 2 * upper;
        return ((i & distance) != 0 ? size : 0) + (i & ~distance) + upper * distance;
      });
    };
    for (int64_t i : llvm::seq(size))
      if ((i & distance) == 0) {
        Val low = pickLanes(rows[i], rows[i + distance], mask(0));
        rows[i + distance] = pickLanes(rows[i], rows[i + distance], mask(1));
        rows[i] = low;
      }
  }
  for (int64_t i = 1; i < size; i += 4)
    std::swap(rows[i], rows[i + 1]);
  return rows;
}

Val lanesBefore(Val count, unsigned lanes) {
  Type narrow = count.ir->builder.getI32Type();
  return convert(count.ir->laneNumbers(lanes), narrow) < convert(count, narrow);
}

Val anyLane(Val mask) {
  if (mask.lanes() == 1)
    return mask;
  return mask.ir->create<vector::ReductionOp>(vector::CombiningKind::OR, mask.value);
}

Val largestLane(Val integers) {
  if (integers.lanes() == 1)
    return integers;
  return integers.ir->create<vector::ReductionOp>(vector::CombiningKind::MAXSI, integers.value);
}

Val mapLanes(ArrayRef<Val> operands, llvm::function_ref<Val(ArrayRef<Val>)> function) {
  const Val *widest =
      llvm::max_element(operands, [](Val a, Val b) { return a.lanes() < b.lanes(); });
  if (widest->lanes() == 1)
    return function(operands);
  Ir &ir = *widest->ir;
  auto step = [&](Val position, const Vals &result) -> Vals {
    Vals scalars = llvm::map_to_vector<4>(operands, [&](Val operand) {
      return operand.lanes() == 1
                 ? operand
                 : ir.create<LLVM::ExtractElementOp>(operand.value, position.value);
    });
    return {
        ir.create<LLVM::InsertElementOp>(result[0].value, function(scalars).value, position.value)};
  };
  return ir.loop(ir.index(0), ir.index(widest->lanes()), 1, {*widest}, step)[0];
}

Val toPointer(Val address) {
  return address.ir->create<LLVM::IntToPtrOp>(pointerType(address.value.getContext()),
                                              address.value);
}

Val addressOf(Val pointer) {
  return pointer.ir->create<LLVM::PtrToIntOp>(pointer.ir->builder.getI64Type(), pointer.value);
}

Val advance(Val pointer, Type element, Val offset) {
  return pointer.ir->create<LLVM::GEPOp>(shaped(pointer.element(), offset.lanes()), element,
                                         pointer.value, offset.value);
}

Val load(Val address, Type element, unsigned lanes, Val mask, bool aligned) {
  Ir &ir = *address.ir;
  Type type = shaped(element, lanes);
  if (!mask || lanes == 1)
    return ir.create<LLVM::LoadOp>(type, address.value, alignmentOf(element, aligned ? lanes : 1));
  Value zeros = ir.constant(ir.builder.getZeroAttr(type)).value;
  if (address.lanes() > 1)
    return ir.create<LLVM::masked_gather>(type, address.value, mask.value, zeros,
                                          alignmentOf(element));
  return ir.create<LLVM::MaskedLoadOp>(type, address.value, mask.value, zeros,
                                       alignmentOf(element));
}

void store(Val address, Val value, Val mask, bool aligned) {
  Ir &ir = *address.ir;
  unsigned alignment = alignmentOf(value.element(), aligned && !mask ? value.lanes() : 1);
  if (!mask || value.lanes() == 1)
    LLVM::StoreOp::create(ir.builder, ir.location, value.value, address.value, alignment);
  else if (address.lanes() > 1)
    LLVM::masked_scatter::create(ir.builder, ir.location, value.value, address.value, mask.value,
                                 alignment);
  else
    LLVM::MaskedStoreOp::create(ir.builder, ir.location, value.value, address.value, mask.value,
                                alignment);
}

void prefetch(Val address, bool soon) {
  LLVM::Prefetch::create(address.ir->builder, address.ir->location, address.value, /*rw=*/0,
                         /*hint=*/soon ? 3 : 2, /*cache=*/1);
}

Ir::Ir(Operation *module, Location location, StringRef name, ArrayRef<Type> parameters,
       TargetHooks &target)
    : builder(OpBuilder::atBlockEnd(&module->getRegion(0).front())), location(location),
      target(target), indexType(builder.getI64Type()) {
  auto type = LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(), parameters);
  entry = LLVM::LLVMFuncOp::create(builder, location, name, type).addEntryBlock(builder);
  builder.setInsertionPointToEnd(entry);
  builder.setInsertionPoint(LLVM::ReturnOp::create(builder, location, ValueRange()));
}

Val Ir::parameter(unsigned number) { return wrap(entry->getArgument(number)); }

Val Ir::constant(mlir::TypedAttr value) {
  Value &known = constants[value];
  if (!known) {
    OpBuilder atEntry = OpBuilder::atBlockBegin(entry);
    known = ops::ConstantOp::create(atEntry, location, value);
  }
  return wrap(known);
}

Val Ir::index(int64_t number) {
  llvm::APInt bits(indexType.getWidth(), number, /*isSigned=*/true, /*implicitTrunc=*/true);
  return constant(mlir::IntegerAttr::get(indexType, bits));
}

Val Ir::laneNumbers(unsigned lanes) {
  auto numbers = llvm::map_to_vector(
      llvm::seq(lanes), [&](unsigned i) { return llvm::APInt(indexType.getWidth(), i); });
  return constant(mlir::DenseElementsAttr::get(mlir::VectorType::get(lanes, indexType), numbers));
}

Val Ir::callExternal(StringRef name, ArrayRef<Val> arguments) {
  SmallVector<Value> values = unwrap(arguments);
  Operation *caller = function();
  auto callee = llvm::dyn_cast_if_present<LLVM::LLVMFuncOp>(
      mlir::SymbolTable::lookupSymbolIn(caller->getParentOp(), name));
  if (!callee) {
    OpBuilder beforeCaller(caller);
    auto type = LLVM::LLVMFunctionType::get(values[0].getType(),
                                            llvm::to_vector(ValueRange(values).getTypes()));
    callee = LLVM::LLVMFuncOp::create(beforeCaller, location, name, type);
  }
  return create<LLVM::CallOp>(callee, values);
}

Vals Ir::loop(Val begin, Val end, int64_t step, const Vals &state,
              llvm::function_ref<Vals(Val, const Vals &)> body) {
  return loop(begin, end, index(step), state, body);
}

Vals Ir::loop(Val begin, Val end, Val step, const Vals &state,
              llvm::function_ref<Vals(Val, const Vals &)> body) {
  std::optional<int64_t> first = begin.asConstant();
  std::optional<int64_t> last = end.asConstant();
  if (first && last && *last - *first <= step.asConstant().value_or(1))
    return *last > *first ? body(begin, state) : state;
  auto emitBody = [&](OpBuilder &, Location, Value position, ValueRange carried) {
    Vals next = body(wrap(position), wrapAll(*this, carried));
    scf::YieldOp::create(builder, location, unwrap(next));
  };
  auto op = scf::ForOp::create(builder, location, begin.value, end.value, step.value, unwrap(state),
                               emitBody);
  return wrapAll(*this, op.getResults());
}

void Ir::loop(Val begin, Val end, int64_t step, llvm::function_ref<void(Val)> body) {
  loop(begin, end, step, {}, [&](Val position, const Vals &none) {
    body(position);
    return none;
  });
}

Val Ir::choose(Val condition, llvm::function_ref<Val()> then, llvm::function_ref<Val()> otherwise) {
  if (std::optional<int64_t> known = condition.asConstant())
    return *known != 0 ? then() : otherwise();
  auto arm = [&](llvm::function_ref<Val()> emit) {
    return [this, emit](OpBuilder &, Location) {
      Value result = emit().value;
      scf::YieldOp::create(builder, location, result);
    };
  };
  return create<scf::IfOp>(condition.value, arm(then), arm(otherwise));
}

void Ir::when(Val condition, llvm::function_ref<void()> then,
              llvm::function_ref<void()> otherwise) {
  auto op = scf::IfOp::create(builder, location, condition.value, bool(otherwise));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.thenBlock());
  then();
  if (otherwise) {
    builder.setInsertionPointToStart(op.elseBlock());
    otherwise();
  }
}

Type pointerType(mlir::MLIRContext *context) { return LLVM::LLVMPointerType::get(context); }

void registerCodegenDialects(mlir::DialectRegistry &registry) {
  registry.insert<ops::ArithDialect, LLVM::LLVMDialect, math::MathDialect, scf::SCFDialect,
                  vector::VectorDialect>();
}

} // namespace thunder::codegen
