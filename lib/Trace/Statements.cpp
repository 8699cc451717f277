#include "Statements.h"

#include "PythonText.h"

#include "thunder/Buffers/Buffers.h"
#include "thunder/Dialect/Traits.h"
#include "thunder/Executors/Executor.h"
#include "thunder/Trace/Regions.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace json = llvm::json;

namespace thunder::python {
namespace {

StringRef kindOf(Operation *op) {
  if (isPrim(op))
    return "prim";
  return llvm::TypeSwitch<Operation *, StringRef>(op)
      .Case<RegionOp, LaunchOp>([](auto) { return "region"; })
      .Case([](CallbackOp) { return "callback"; })
      .Case([](Call) { return "call"; })
      .Case([](ConstantOp) { return "constant"; })
      .Case([](FreeOp) { return "del"; })
      .Case([](mlir::func::ReturnOp) { return "return"; })
      .Default(StringRef("value"));
}

std::string nameOf(Operation *op, StringRef callee) {
  if (isa<FreeOp, mlir::func::ReturnOp>(op))
    return "python_" + kindOf(op).str();
  if (isa<ConstantOp, NoneOp, SizeOp>(op))
    return op->getName().stripDialect().str();
  auto call = dyn_cast<Call>(op);
  if (call && !isIdentifier(callee) && call.getTarget().contains("::"))
    return commentText(call.getTarget().split("::").second.split('.').first);
  return callee.substr(callee.rfind('.') + 1).str();
}

json::Array describeSizes(ArrayRef<Expr> sizes) {
  json::Array described;
  for (const Expr &size : sizes)
    described.push_back(size.isConstant() ? json::Value(size.constantTerm()) : expression(size));
  return described;
}

json::Object describeHints(Operation *function) {
  json::Object described;
  if (auto hints = function->getAttrOfType<mlir::DictionaryAttr>(kHintsAttr))
    for (mlir::NamedAttribute hint : hints)
      if (auto value = dyn_cast<mlir::IntegerAttr>(hint.getValue()))
        described[commentText(hint.getName())] = value.getValue().trySExtValue();
  return described;
}

} // namespace

json::Array StatementDescriber::describe(ValueRange values) const {
  json::Array described;
  for (Value value : values) {
    json::Object variable{{"name", names(value)}};
    std::string type;
    llvm::raw_string_ostream(type) << value.getType();
    variable["type"] = std::move(type);
    if (auto number = dyn_cast<IntType>(value.getType()))
      variable["value"] = std::move(describeSizes(number.getValue()).front());
    if (auto tensor = dyn_cast<TensorType>(value.getType())) {
      variable["shape"] = describeSizes(tensor.getSizes());
      variable["strides"] = describeSizes(tensor.getStrides());
      variable["dtype"] = torchDtype(tensor.getDtype());
      variable["device"] = commentText(tensor.getDevice());
      variable["bytes"] = hints.bytes(tensor);
    }
    described.push_back(std::move(variable));
  }
  return described;
}

json::Object StatementDescriber::describeInput(Value input, StringRef line) const {
  return json::Object{{"kind", "input"},
                      {"name", "unpack_trivial"},
                      {"line", line.str()},
                      {"inputs", json::Array()},
                      {"outputs", describe(input)}};
}

json::Object StatementDescriber::describe(Operation *op, StringRef line, StringRef expression,
                                          mlir::Block *body) const {
  StringRef callee = expression.split('(').first;
  auto call = dyn_cast<Call>(op);
  json::Object statement{{"kind", kindOf(op)},
                         {"name", nameOf(op, callee)},
                         {"line", line.str()},
                         {"inputs", describe(op->getOperands())},
                         {"outputs", describe(op->getResults())}};
  if (StringRef executor = body ? executorOfRegion(*body) : claimantOf(op); !executor.empty())
    statement["executor"] = commentText(executor);
  if (auto number = numbers.find(op); number != numbers.end())
    statement["number"] = number->second;
  if (isa<mlir::func::ReturnOp>(op))
    statement["hints"] = describeHints(op->getParentOp());
  if (call)
    statement["target"] = commentText(call.getTarget());
  if (isView(op) || (call && call.getAliases()))
    statement["aliases"] = true;
  if (auto overwrites = op->getAttrOfType<mlir::DenseI64ArrayAttr>(kOverwritesAttr))
    statement["overwrites"] = json::Array(overwrites.asArrayRef());
  if (isIdentifier(callee) && !isa<ScalarOp, SizeOp, NoneOp>(op))
    statement["global"] = callee.str();
  if (body)
    statement["graph"] = standaloneGraph(*body, callee);
  else if (isa<ConstantOp>(op) && isIdentifier(callee))
    statement["graph"] = standaloneGraph(cast<ConstantOp>(op));
  return statement;
}

} // namespace thunder::python
