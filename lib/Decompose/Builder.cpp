#include "Builder.h"

#include "thunder/Decompose/Decompose.h"
#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/GraphOps.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Dialect/Views.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/IRMapping.h"

#include <thread>

namespace thunder::decomposition {
namespace {

/// MLIR would build an op of any name, and verify nothing of one that it does not know.
mlir::StringAttr nameOfPrim(mlir::Builder &builder, StringRef prim) {
  mlir::StringAttr name = builder.getStringAttr("thunder.prims." + prim);
  require(mlir::RegisteredOperationName::lookup(name, builder.getContext()).has_value(),
          "its decomposition names '" + prim + "', which is no prim");
  return name;
}

SmallVector<Value> valuesOf(ArrayRef<Tensor> tensors) {
  return llvm::map_to_vector(tensors, [](Tensor tensor) { return tensor.value(); });
}

mlir::OperationState callState(mlir::Builder &builder, Location location, StringRef target,
                               Value operand, ArrayRef<Attribute> literals,
                               ArrayRef<StringRef> keywords, TensorType type) {
  mlir::OperationState state(location, "thunder.call");
  SmallVector<Attribute> arguments(literals);
  if (operand) {
    state.addOperands(operand);
    arguments.insert(arguments.begin(), OperandAttr::get(builder.getContext(), 0));
  }
  state.addAttribute("target", builder.getStringAttr(target));
  state.addAttribute("args", builder.getArrayAttr(arguments));
  state.addAttribute("keywords", builder.getStrArrayAttr(keywords));
  if (type)
    state.addTypes(type);
  return state;
}

IndexCheckAttr checkAttr(mlir::Builder &builder, std::optional<IndexCheck> check) {
  return check ? IndexCheckAttr::get(builder.getContext(), *check) : nullptr;
}

/// The same number, unless its f32 may be a tie in a narrower float although it is none itself.
double awayFromTies(double number) {
  // No tie of a float of 16 or 8 bits has any of these set.
  constexpr uint32_t kLowBits = 0xFFF;
  auto single = float(number);
  if (!std::isfinite(single) || single == number ||
      (llvm::bit_cast<uint32_t>(single) & kLowBits) != 0)
    return number;
  return std::nextafter(single, number > single ? INFINITY : -INFINITY);
}

} // namespace

Attribute fillValue(Tensor tensor) {
  auto full = tensor.value().getDefiningOp<prims::FullOp>();
  return full && !mayBeOverwritten(full) ? full.getValue() : Attribute();
}

Attribute integerLiteral(mlir::MLIRContext *context, const Expr &integer) {
  if (integer.isConstant())
    return mlir::Builder(context).getI64IntegerAttr(integer.constantTerm());
  return SizeAttr::get(context, integer);
}

Attribute listLiteral(mlir::MLIRContext *context, ArrayRef<Expr> integers) {
  return mlir::ArrayAttr::get(context, llvm::map_to_vector(integers, [&](const Expr &integer) {
                                return integerLiteral(context, integer);
                              }));
}

Builder::Builder(OpBuilder &builder, Operation *call, StringRef fuser, const StorageFacts &facts)
    : builder(builder), source(call), facts(facts), location(call->getLoc()),
      target(findTarget(fuser)), emulates(target && target->isEmulated(call)) {}

void Builder::setDevice(mlir::StringAttr newDevice) {
  device = newDevice;
  // Any other fuser gets the formulas of the device's own target.
  if (!emulates && !(target && target->device() == kindOfDevice(device)))
    target = findTargetFor(device);
}

ProductForm Builder::formOf(const ProductShape &product) const {
  if (!target)
    return ProductForm::Matmul;
  ProductChoice choice = target->chooseProduct(product);
  if (const auto *reason = std::get_if<std::string>(&choice))
    refuse(*reason);
  return std::get<ProductForm>(choice);
}

void Builder::verify(llvm::function_ref<LogicalResult()> check) {
  std::string error;
  // Handlers belong to the context, where other threads may be reporting errors of their own.
  mlir::ScopedDiagnosticHandler handler(
      builder.getContext(), [&, self = std::this_thread::get_id()](mlir::Diagnostic &diagnostic) {
        if (std::this_thread::get_id() != self)
          return failure();
        error = diagnostic.str();
        return success();
      });
  if (failed(check()))
    refuse(error);
}

TensorType Builder::typeOf(ArrayRef<Expr> sizes, DType dtype, ArrayRef<Expr> strides) const {
  for (const Expr &extent : llvm::concat<const Expr>(sizes, strides))
    require(extent.asConstant().value_or(0) >= 0, "a size or stride would be negative");
  return TensorType::get(sizes, dtype, device, strides);
}

TensorType Builder::typeAfter(ArrayRef<Tensor> models, ArrayRef<Expr> sizes, DType dtype) const {
  bool follows = !followsCuda() && llvm::any_of(models, [&](Tensor model) {
    return model.sizes().size() == sizes.size() && isChannelsLast(model.type()) &&
           !model.type().isContiguous();
  });
  return typeOf(sizes, dtype,
                follows ? denseStrides(sizes, channelsLastOrder(int64_t(sizes.size()))) : Exprs());
}

SizesAttr Builder::sizesAttr(ArrayRef<Expr> sizes) {
  return SizesAttr::get(builder.getContext(), sizes.vec());
}

Tensor Builder::adopt(Operation *op) {
  built.insert(op);
  verify([&] { return op->getName().verifyInvariants(op); });
  return {*this, op->getResult(0)};
}

template <typename Op, typename... Arguments>
Tensor Builder::create(TensorType type, Arguments &&...arguments) {
  return adopt(Op::create(builder, location, type, std::forward<Arguments>(arguments)...));
}

Tensor Builder::number(Attribute literal) {
  DType dtype = isa<mlir::BoolAttr>(literal)    ? DType::Bool
                : isa<mlir::FloatAttr>(literal) ? DType::F64
                                                : DType::I64;
  return {*this, full({}, literal, dtype).value(), /*isNumber=*/true};
}

Tensor Builder::number(const Expr &integer) {
  return number(integerLiteral(builder.getContext(), integer));
}

bool Builder::roundsOnceTo(DType dtype) const {
  return (isHalf(dtype) || isFloat8(dtype)) && graph() && graph()->hasAttr(kRoundsOnceAttr);
}

Tensor Builder::full(ArrayRef<Expr> sizes, Attribute literal, DType dtype) {
  if (auto real = dyn_cast<mlir::FloatAttr>(literal); real && roundsOnceTo(dtype))
    literal = builder.getF64FloatAttr(awayFromTies(real.getValueAsDouble()));
  return create<prims::FullOp>(typeOf(sizes, dtype), literal);
}

Tensor Builder::full(ArrayRef<Expr> sizes, double value, DType dtype) {
  if (isFloat(dtype))
    return full(sizes, builder.getF64FloatAttr(value), dtype);
  require(value == std::trunc(value) && std::abs(value) < 0x1p63,
          "it needs floating-point operands");
  return full(sizes, builder.getI64IntegerAttr(int64_t(value)), dtype);
}

Tensor Builder::iota(const Expr &length, const Expr &start, const Expr &step) {
  mlir::MLIRContext *context = builder.getContext();
  return create<prims::IotaOp>(typeOf(length, DType::I64), SizeAttr::get(context, start),
                               SizeAttr::get(context, step));
}

Tensor Builder::elementwise(StringRef prim, ArrayRef<Tensor> operands, DType result) {
  return adopt(builder.create(location, nameOfPrim(builder, prim), valuesOf(operands),
                              typeAfter(operands, operands.front().sizes(), result)));
}

Tensor Builder::reduce(StringRef prim, Tensor a, ArrayRef<int64_t> dims, DType result) {
  Exprs kept;
  for (auto [dim, size] : llvm::enumerate(a.sizes()))
    if (!llvm::is_contained(dims, int64_t(dim)))
      kept.push_back(size);
  return adopt(builder.create(location, nameOfPrim(builder, prim), a.value(), typeOf(kept, result),
                              builder.getNamedAttr("dims", builder.getDenseI64ArrayAttr(dims))));
}

Tensor Builder::broadcastInDim(Tensor a, ArrayRef<Expr> sizes, ArrayRef<int64_t> dims) {
  return create<prims::BroadcastInDimOp>(typeOf(sizes, a.dtype()), a.value(), dims);
}

Tensor Builder::reshape(Tensor a, ArrayRef<Expr> sizes) {
  return create<prims::ReshapeOp>(typeOf(sizes, a.dtype()), a.value());
}

Tensor Builder::transpose(Tensor a, ArrayRef<int64_t> permutation) {
  Exprs sizes;
  for (int64_t dim : permutation)
    sizes.push_back(a.sizes()[dim]);
  return create<prims::TransposeOp>(typeOf(sizes, a.dtype()), a.value(), permutation);
}

Tensor Builder::slice(Tensor a, ArrayRef<Expr> sizes, ArrayRef<Expr> starts,
                      ArrayRef<int64_t> steps) {
  // With its real strides, a slice stays an alias when another view follows it.
  Exprs strides(a.type().getStrides());
  for (auto [stride, size, step] : llvm::zip(strides, sizes, steps))
    if (size != 0 && size != 1)
      stride *= step;
  require(sizes.size() == strides.size(), "a slice has another rank than its operand");
  return create<prims::SliceOp>(typeOf(sizes, a.dtype(), strides), a.value(), sizesAttr(starts),
                                steps);
}

Tensor Builder::stridedView(Tensor a, ArrayRef<Expr> sizes, ArrayRef<Expr> starts,
                            ArrayRef<Expr> steps) {
  return create<prims::StridedViewOp>(typeOf(sizes, a.dtype()), a.value(), sizesAttr(starts),
                                      sizesAttr(steps));
}

Tensor Builder::flip(Tensor a, ArrayRef<int64_t> dims) {
  return create<prims::FlipOp>(typeOf(a.sizes(), a.dtype()), a.value(), dims);
}

Tensor Builder::pad(Tensor a, Tensor value, ArrayRef<Expr> sizes, ArrayRef<Expr> low,
                    ArrayRef<int64_t> interior) {
  return create<prims::PadOp>(typeAfter(a, sizes, a.dtype()), a.value(), value.value(),
                              sizesAttr(low), interior);
}

Tensor Builder::updateSlice(Tensor a, Tensor update, ArrayRef<Expr> starts,
                            ArrayRef<int64_t> steps) {
  return create<prims::UpdateSliceOp>(typeOf(a.sizes(), a.dtype()), a.value(), update.value(),
                                      sizesAttr(starts), steps);
}

Tensor Builder::cat(ArrayRef<Tensor> tensors, int64_t dim) {
  Exprs sizes(tensors.front().sizes());
  for (Tensor tensor : tensors.drop_front()) {
    require(tensor.rank() == tensors.front().rank(), "it joins tensors of different ranks");
    sizes[dim] += tensor.sizes()[dim];
  }
  return create<prims::CatOp>(typeOf(sizes, tensors.front().dtype()), valuesOf(tensors),
                              uint64_t(dim));
}

Tensor Builder::index(Tensor a, ArrayRef<Tensor> indices, ArrayRef<int64_t> dims,
                      std::optional<IndexCheck> check) {
  return create<prims::IndexOp>(typeOf(indices.front().sizes(), a.dtype()), a.value(),
                                valuesOf(indices), dims, checkAttr(builder, check));
}

Tensor Builder::scatterAt(Tensor a, Tensor updates, ArrayRef<Tensor> indices,
                          ArrayRef<int64_t> dims, std::optional<Combiner> combine,
                          std::optional<IndexCheck> check) {
  return create<prims::ScatterAtOp>(
      typeOf(a.sizes(), a.dtype()), a.value(), updates.value(), valuesOf(indices), dims,
      combine ? builder.getStringAttr(stringifyCombiner(*combine)) : nullptr,
      checkAttr(builder, check));
}

Tensor Builder::scan(Tensor a, int64_t dim, Combiner combine) {
  return create<prims::ScanOp>(typeOf(a.sizes(), a.dtype()), a.value(), uint64_t(dim),
                               stringifyCombiner(combine));
}

Tensor Builder::matmul(Tensor a, Tensor b, ArrayRef<int64_t> order) {
  Exprs sizes(a.sizes());
  sizes.back() = b.sizes().back();
  DType sums = byteWidth(a.dtype()) == 1 ? DType::I32 : computeDtype(a.dtype());
  return create<prims::MatmulOp>(
      typeOf(sizes, sums, order.empty() ? Exprs() : denseStrides(sizes, order)), a.value(),
      b.value());
}

Tensor Builder::laidOut(Tensor a, ArrayRef<int64_t> order) {
  return create<prims::CloneOp>(typeOf(a.sizes(), a.dtype(), denseStrides(a.sizes(), order)),
                                a.value());
}

Tensor Builder::attention(ArrayRef<Tensor> operands, Function score, Function mask,
                          Attending form) {
  using prims::AttentionOp;
  bool statistics = form == Attending::Statistics;
  bool isPaired = form == Attending::Paired;
  ArrayRef<Tensor> captured = operands.drop_front(3);
  Exprs sizes(operands[0].sizes());
  sizes.back() = operands[2].sizes().back() + (statistics ? AttentionOp::kStatistics : 0);
  if (form == Attending::Gradients)
    sizes.back() *= AttentionOp::kGradients;
  auto op = AttentionOp::create(builder, location, typeOf(sizes, DType::F32), operands[0].value(),
                                operands[1].value(), operands[2].value(), valuesOf(captured),
                                statistics, isPaired || form == Attending::Plain, isPaired,
                                form == Attending::Gradients);
  auto fill = [&](mlir::Region &region, SmallVector<Type> types, Function function) {
    types.append(AttentionOp::kPositions, typeOf({}, DType::I64));
    llvm::append_range(types, op.getCaptured().getTypes());
    OpBuilder::InsertionGuard guard(builder);
    mlir::Block *body =
        builder.createBlock(&region, {}, types, SmallVector<Location>(types.size(), location));
    Tensor result = function(llvm::map_to_vector(
        body->getArguments(), [&](Value argument) { return Tensor(*this, argument); }));
    require(result.rank() == 0, "a function of it gives no scalar");
    YieldOp::create(builder, location, result.value());
    for (Operation &member : llvm::make_early_inc_range(llvm::reverse(*body))) {
      built.remove(&member);
      if (isPrim(&member) && member.use_empty())
        member.erase();
      else
        require(isa<YieldOp>(member) || AttentionOp::admits(&member),
                "a function of it does more than to compute an element");
    }
  };
  fill(op.getScore(), SmallVector<Type>(op.countProducts(), typeOf({}, DType::F32)), score);
  fill(op.getMask(), {}, mask);
  return adopt(op);
}

Tensor Builder::inlined(mlir::Region &function, ArrayRef<Tensor> arguments) {
  mlir::Block &body = function.front();
  mlir::IRMapping copies;
  for (auto [argument, given] : llvm::zip(body.getArguments(), arguments))
    if (!argument.use_empty())
      copies.map(argument, given.to(tensorType(argument).getDtype()).value());
  for (Operation &op : body.without_terminator()) {
    auto call = dyn_cast<Call>(op);
    require(call && !call.getEffect(), "a function of it holds a constant, or has an effect");
    Operation *copy = builder.clone(op, copies);
    std::string whyNot;
    FailureOr<SmallVector<Value>> results =
        decomposeFor(target ? target->name() : "", cast<Call>(copy), facts, builder, whyNot);
    copy->erase();
    require(succeeded(results), "a function of it calls " + call.getTarget() + ", and " + whyNot);
    copies.map(op.getResults(), *results);
  }
  return {*this, copies.lookup(body.getTerminator()->getOperand(0))};
}

Tensor Builder::copyInto(Tensor source, Tensor destination) {
  return create<prims::CopyIntoOp>(destination.type(), source.value(), destination.value());
}

void Builder::callAssert(Tensor condition, StringRef message) {
  if (condition.rank() > 0)
    condition =
        reduce("amin", condition, llvm::to_vector(llvm::seq(condition.rank())), DType::Bool);
  mlir::OperationState state = callState(builder, location, "aten::_assert_async.msg",
                                         condition.value(), builder.getStringAttr(message), {}, {});
  state.addAttribute("effect", EffectAttr::get(builder.getContext(), Effect::Ordered));
  built.insert(builder.create(state));
}

Tensor Builder::callFactory(StringRef target, Value operand, ArrayRef<Attribute> literals,
                            TensorType type) {
  mlir::MLIRContext *context = builder.getContext();
  SmallVector<Attribute> arguments(literals);
  arguments.push_back(OptionAttr::get(context, OptionKind::DType, stringifyDType(type.getDtype())));
  arguments.push_back(OptionAttr::get(context, OptionKind::Device, type.getDevice().getValue()));
  return adopt(builder.create(
      callState(builder, location, target, operand, arguments, {"dtype", "device"}, type)));
}

Tensor Builder::callRandomFill(StringRef target, Tensor destination, ArrayRef<Attribute> literals) {
  mlir::OperationState state =
      callState(builder, location, target, destination.value(), literals, {}, destination.type());
  state.addAttribute("effect", EffectAttr::get(builder.getContext(), Effect::Random));
  state.addAttribute("aliases", builder.getUnitAttr());
  return adopt(builder.create(state));
}

Tensor Builder::callReserve(StringRef target, Value operand, ArrayRef<Attribute> arguments,
                            int64_t length) {
  mlir::OperationState state =
      callState(builder, location, target, {}, arguments, {}, typeOf(Expr(length), DType::I64));
  if (operand)
    state.addOperands(operand);
  state.addAttribute("effect", EffectAttr::get(builder.getContext(), Effect::Random));
  return adopt(builder.create(state));
}

Value Builder::finish(Value value, TensorType type) {
  TensorType computed = tensorType(value);
  if (computed.getSizes() != type.getSizes())
    refuse("its result has sizes " + toString(type.getSizes()) + ", which may differ from " +
           toString(computed.getSizes()));
  require(computed.getDtype() == type.getDtype(), "its result has another dtype than its operand");
  value.setType(type);
  finished.insert(value.getDefiningOp());
  return value;
}

Value Builder::finishView(Tensor view, TensorType type) {
  if (!built.contains(view.value().getDefiningOp()))
    view = reshape(view, view.sizes());
  return finish(view.value(), type);
}

Value Builder::finishFresh(Tensor tensor, TensorType type) {
  for (auto [size, stride] : llvm::zip(type.getSizes(), type.getStrides()))
    require(stride != 0 || size == 1 || type.isEmpty(), "elements of its result overlap");
  tensor = tensor.to(type.getDtype());
  Operation *op = tensor.value().getDefiningOp();
  bool isFresh = built.contains(op) && !finished.contains(op) && !isView(op);
  if (!isFresh || (tensor.type() != type && !(isPrim(op) && op->use_empty())))
    tensor = elementwise("clone", tensor, tensor.dtype());
  return finish(tensor.value(), type);
}

void Builder::sweep() {
  auto ops = built.takeVector();
  for (Operation *op : llvm::reverse(ops))
    if (op->use_empty() && !finished.contains(op) && !effectOf(op))
      op->erase();
}

} // namespace thunder::decomposition
