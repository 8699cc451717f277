#include "Calls.h"

#include "thunder/Dialect/Schema.h"
#include "thunder/Dialect/Views.h"
#include "thunder/Transforms/Gradients.h"

namespace thunder::training {
namespace {

constexpr StringRef kPolicyNames[] = {"", "save", "recompute", "gradient", "backward"};

Attribute sizeLiteral(OpBuilder &builder, const Expr &size) {
  if (size.isConstant())
    return builder.getI64IntegerAttr(size.constantTerm());
  return SizeAttr::get(builder.getContext(), size);
}

} // namespace

bool calls(Operation *op, ArrayRef<StringRef> names) {
  auto call = llvm::dyn_cast_if_present<Call>(op);
  StringRef target = call ? call.getTarget() : "";
  return target.contains("::") &&
         llvm::is_contained(names,
                            target.starts_with("aten::") ? target.split("::").second : target);
}

Attribute argumentAt(Operation *op, size_t position) {
  auto call = cast<Call>(op);
  return position < call.getArgs().size() - call.getKeywords().size() ? call.getArgs()[position]
                                                                      : Attribute();
}

std::optional<int64_t> integerAt(Operation *call, size_t position) {
  auto number = llvm::dyn_cast_if_present<mlir::IntegerAttr>(argumentAt(call, position));
  return number ? std::optional(number.getValue().getSExtValue()) : std::nullopt;
}

Value operandAt(Operation *call, size_t position) {
  auto operand = llvm::dyn_cast_if_present<OperandAttr>(argumentAt(call, position));
  return operand ? call->getOperand(operand.getIndex()) : Value();
}

Policy policyOf(Operation *op) {
  auto name = op->getAttrOfType<mlir::StringAttr>(kPolicyAttr);
  const StringRef *found = llvm::find(kPolicyNames, name ? name.getValue() : "");
  return found == std::end(kPolicyNames) ? Policy::Forward : Policy(found - kPolicyNames);
}

void setPolicy(Operation *op, Policy policy) {
  if (policy == Policy::Forward)
    op->removeDiscardableAttr(kPolicyAttr);
  else
    op->setAttr(kPolicyAttr, mlir::StringAttr::get(op->getContext(), kPolicyNames[size_t(policy)]));
}

void eraseUnused(ArrayRef<Operation *> ops) {
  for (Operation *op : llvm::reverse(ops))
    if (isa<Call>(op) && op->use_empty() && !effectOf(op))
      op->erase();
}

void CallWriter::adopt(Operation *added, Operation *origin) const {
  Attribute number = origin->getAttr(origin->hasAttr(kNodeAttr) ? kNodeAttr : kLikeAttr);
  for (StringRef name : {kNodeAttr, kSavedAttr, kInBackwardAttr})
    added->removeDiscardableAttr(name);
  if (number)
    added->setAttr(kLikeAttr, number);
  setPolicy(added, policyOf(model));
}

Operation *CallWriter::write(StringRef name, mlir::TypeRange results, ArrayRef<Argument> arguments,
                             ArrayRef<StringRef> keywords) {
  std::string target = name.contains("::") ? name.str() : ("aten::" + name).str();
  bool isInDialect = atenSchemas().contains(target);
  mlir::OperationState state(model->getLoc(),
                             isInDialect ? ("thunder.aten." + name).str() : "thunder.call");
  auto spell = llvm::makeVisitor(
      [&](Value operand) -> Attribute {
        state.addOperands(operand);
        return OperandAttr::get(builder.getContext(), state.operands.size() - 1);
      },
      [](Attribute literal) { return literal; },
      [&](const Expr &size) { return sizeLiteral(builder, size); });
  auto spellAny = [&](const auto &content) -> Attribute {
    if constexpr (std::is_invocable_v<decltype(spell), decltype(content)>)
      return spell(content);
    else
      return builder.getArrayAttr(llvm::map_to_vector(content, spell));
  };
  SmallVector<Attribute> spelled;
  for (const Argument &argument : arguments)
    spelled.push_back(std::visit(spellAny, argument.content));
  if (!isInDialect)
    state.addAttribute("target", builder.getStringAttr(target));
  state.addAttribute("args", builder.getArrayAttr(spelled));
  state.addAttribute("keywords", builder.getStrArrayAttr(keywords));
  state.addTypes(results);
  Operation *added = builder.create(state);
  adopt(added, model);
  return added;
}

Value CallWriter::callView(StringRef name, TensorType result, ArrayRef<Argument> arguments) {
  Operation *view = write(name, result, arguments);
  view->setAttr("aliases", builder.getUnitAttr());
  return view->getResult(0);
}

Operation *CallWriter::repeat(Operation *op, ValueRange operands, mlir::TypeRange results) {
  Operation *added = builder.clone(*op);
  added->setOperands(operands);
  for (auto [result, type] : llvm::zip(added->getResults(), results))
    result.setType(type);
  adopt(added, op);
  return added;
}

Value CallWriter::reshape(Value a, ArrayRef<Expr> sizes) {
  TensorType type = tensorType(a);
  if (type.getSizes() == sizes)
    return a;
  auto isLong = [](const Expr &size) { return size != 1; };
  Exprs strides = contiguousStrides(sizes);
  if (llvm::equal(llvm::make_filter_range(type.getSizes(), isLong),
                  llvm::make_filter_range(sizes, isLong))) {
    size_t from = 0;
    for (auto [size, stride] : llvm::zip(sizes, strides)) {
      while (isLong(size) && !isLong(type.getSizes()[from]))
        ++from;
      if (isLong(size))
        stride = type.getStrides()[from++];
    }
  } else {
    Attribute rowMajor =
        OptionAttr::get(builder.getContext(), OptionKind::MemoryFormat, "contiguous_format");
    a = call("clone", type.withSizes(type.getSizes()), {a, rowMajor}, {"memory_format"});
  }
  return callView("view", TensorType::get(sizes, type.getDtype(), type.getDevice(), strides),
                  {a, sizes});
}

Value CallWriter::slice(Value a, int64_t dim, const Expr &begin, const Expr &end) {
  TensorType type = tensorType(a);
  Exprs sizes(type.getSizes());
  sizes[dim] = end - begin;
  return callView("slice.Tensor",
                  TensorType::get(sizes, type.getDtype(), type.getDevice(), type.getStrides()),
                  {a, Expr(dim), begin, end});
}

Value CallWriter::convert(Value a, DType wanted) {
  TensorType type = tensorType(a);
  if (type.getDtype() == wanted)
    return a;
  Exprs strides = denseOrder(type) ? Exprs(type.getStrides()) : Exprs();
  return call("_to_copy", TensorType::get(type.getSizes(), wanted, type.getDevice(), strides),
              {a, dtype(wanted)}, {"dtype"});
}

Value CallWriter::full(TensorType type, Attribute literal) {
  return call("full", type, {type.getSizes(), literal, dtype(type.getDtype()), device(type)},
              {"dtype", "device"});
}

Value CallWriter::empty(TensorType type) {
  return call("empty_strided", type,
              {type.getSizes(), type.getStrides(), dtype(type.getDtype()), device(type)},
              {"dtype", "device"});
}

Attribute CallWriter::dtype(DType dtype) {
  return OptionAttr::get(builder.getContext(), OptionKind::DType, stringifyDType(dtype));
}

Attribute CallWriter::device(TensorType type) {
  return OptionAttr::get(builder.getContext(), OptionKind::Device, type.getDevice().getValue());
}

} // namespace thunder::training
