// docs/reference/json.md lists the fields.

#include "Trace/PythonText.h"

#include "thunder/Dialect/Call.h"
#include "thunder/Transforms/Gradients.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/JSON.h"

namespace thunder {
namespace {

namespace json = llvm::json;

json::Value describeSize(const Expr &size) {
  json::Value sum = size.constantTerm();
  for (const Expr::Term &term : size.terms()) {
    json::Value product = term.coefficient;
    for (const Expr::Atom &atom : term.factors) {
      constexpr StringRef kFunctions[] = {"floordiv", "mod", "max", "min"};
      json::Value factor =
          atom.isVariable()
              ? json::Value(Expr(atom).str())
              : json::Array{kFunctions[size_t(atom.kind) - size_t(Expr::Kind::FloorDiv)],
                            describeSize(atom.lhs()), describeSize(atom.rhs())};
      product = product == 1 ? factor : json::Array{"mul", product, factor};
    }
    sum = sum == 0 ? product : json::Array{"add", sum, product};
  }
  return sum;
}

json::Value describeResult(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  if (!tensor)
    return nullptr;
  return json::Object{{"sizes", json::Array(llvm::map_range(tensor.getSizes(), describeSize))},
                      {"strides", json::Array(llvm::map_range(tensor.getStrides(), describeSize))},
                      {"dtype", python::torchDtype(tensor.getDtype())},
                      {"device", python::commentText(tensor.getDevice())}};
}

json::Value describeArgument(Attribute argument) {
  auto tagged = [](StringRef tag, json::Value value) {
    return json::Object{{tag, std::move(value)}};
  };
  return llvm::TypeSwitch<Attribute, json::Value>(argument)
      .Case([&](OperandAttr operand) { return tagged("operand", operand.getIndex()); })
      .Case([](mlir::BoolAttr flag) { return flag.getValue(); })
      .Case([](mlir::IntegerAttr number) { return number.getInt(); })
      .Case([&](mlir::FloatAttr number) {
        return tagged("float", floatText(number.getValueAsDouble()));
      })
      .Case([&](ComplexAttr number) {
        return tagged("complex", json::Array{describeArgument(number.getReal()),
                                             describeArgument(number.getImag())});
      })
      .Case([](mlir::StringAttr text) { return json::fixUTF8(text); })
      .Case([&](SizeAttr size) { return tagged("size", describeSize(size.getValue())); })
      .Case([&](OptionAttr option) {
        return option.getKind() == OptionKind::Device
                   ? tagged("device", python::commentText(option.getValue()))
                   : tagged("constant", python::literal(option));
      })
      .Case([](mlir::ArrayAttr items) {
        return json::Array(llvm::map_range(items, describeArgument));
      })
      .Default([](Attribute) { return nullptr; });
}

json::Object describeJointOp(Operation &op, const llvm::DenseMap<Value, size_t> &numbers) {
  json::Object described{
      {"operands", json::Array(llvm::map_range(
                       op.getOperands(), [&](Value operand) { return numbers.at(operand); }))},
      {"results", json::Array(llvm::map_range(op.getResultTypes(), describeResult))},
      {"in_backward", op.hasAttr(kInBackwardAttr)}};
  for (StringRef name : {kNodeAttr, kLikeAttr})
    if (auto number = op.getAttrOfType<mlir::IntegerAttr>(name))
      described[name.split('.').second] = number.getValue().getSExtValue();
  if (auto saved = op.getAttrOfType<mlir::DenseI64ArrayAttr>(kSavedAttr))
    described["saved"] = json::Array(saved.asArrayRef());
  if (auto call = dyn_cast<Call>(op); call && !op.hasAttr(kNodeAttr)) {
    described["target"] = json::fixUTF8(call.getTarget());
    described["arguments"] = describeArgument(call.getArgs());
    described["keywords"] = describeArgument(call.getKeywords());
  }
  return described;
}

} // namespace

FailureOr<std::string> describeJointGraph(mlir::ModuleOp module) {
  auto graphs = llvm::filter_to_vector(module.getOps<mlir::func::FuncOp>(),
                                       [](mlir::func::FuncOp graph) { return graph.isPublic(); });
  if (graphs.size() != 1 || !graphs[0].getBody().hasOneBlock())
    return mlir::emitError(module.getLoc()) << "a joint graph is one public function of one block";
  llvm::DenseMap<Value, size_t> numbers;
  for (Value input : graphs[0].getArguments())
    numbers.try_emplace(input, numbers.size());
  json::Array ops;
  for (Operation &op : graphs[0].front()) {
    ops.push_back(describeJointOp(op, numbers));
    for (Value result : op.getResults())
      numbers.try_emplace(result, numbers.size());
  }
  return llvm::formatv("{0}", json::Value(std::move(ops))).str();
}

} // namespace thunder
