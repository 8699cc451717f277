#include "TorchOp.h"

#include "thunder/Dialect/Prims.h"

#include <cmath>

namespace thunder::decomposition {
namespace {

bool fits(double value, DType dtype) {
  if (dtype == DType::Bool)
    return true;
  if (isFloat(dtype))
    return !std::isfinite(value) || std::abs(value) <= largestFinite(dtype);
  double limit = std::ldexp(1, int(8 * byteWidth(dtype)) - int(dtype != DType::U8));
  return value >= (dtype == DType::U8 ? 0 : -limit) && value <= limit - 1;
}

int64_t constantOf(const Expr &integer, StringRef name) {
  require(integer.isConstant(), "'" + name + "' is not a constant");
  return integer.constantTerm();
}

} // namespace

TensorType kernelTensorType(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  require(tensor != nullptr, "kernels take only strided tensors");
  require(isMovableDType(tensor.getDtype()),
          "kernels do not compute in " + stringifyDType(tensor.getDtype()));
  return tensor;
}

TorchOp TorchOp::element(size_t i, const Schema &single) const {
  SmallVector<Attribute> bound = llvm::map_to_vector(single.parameters, [&](const auto &parameter) {
    return parameter.defaultValue(call->getContext());
  });
  for (auto [position, parameter, argument] : llvm::enumerate(schema.parameters, arguments)) {
    auto list = dyn_cast<mlir::ArrayAttr>(argument);
    require(!list || list.size() == results.size(), "its lists differ in length");
    bound[single.positionOf(parameter.name).value_or(position)] = list ? list[i] : argument;
  }
  return {builder, call, single, std::move(bound), results.slice(i, 1)};
}

TensorType TorchOp::resultType(size_t i) const { return kernelTensorType(results[i].getType()); }

Tensor TorchOp::filled(double value, size_t i) const {
  return builder.full(resultSizes(i), value, resultType(i).getDtype());
}

Attribute TorchOp::argument(StringRef name) const {
  return arguments[schema.positionOf(name).value()];
}

bool TorchOp::has(StringRef name) const {
  return schema.positionOf(name) && !isa<mlir::UnitAttr>(argument(name));
}

SmallVector<Attribute> TorchOp::items(StringRef name) const {
  if (auto list = dyn_cast<mlir::ArrayAttr>(argument(name)))
    return llvm::to_vector(list);
  return {argument(name)};
}

Value TorchOp::operandOf(Attribute argument) const {
  auto operand = dyn_cast<OperandAttr>(argument);
  return operand ? call->getOperand(operand.getIndex()) : Value();
}

Tensor TorchOp::asTensor(Attribute argument, StringRef name) const {
  Value operand = operandOf(argument);
  if (!operand) {
    require(isa<mlir::IntegerAttr, mlir::FloatAttr, SizeAttr>(argument),
            "'" + name + "' is neither a tensor nor a real number");
    return builder.number(argument);
  }
  Type type = operand.getType();
  if (auto integer = dyn_cast<IntType>(type))
    return builder.number(integer.getValue());
  if (isa<FloatType, BoolType>(type)) {
    auto wrapped =
        TensorType::get({}, isa<BoolType>(type) ? DType::Bool : DType::F64, builder.getDevice());
    return {builder, builder.callFactory("aten::scalar_tensor", operand, {}, wrapped).value(),
            /*isNumber=*/true};
  }

  TensorType tensor = kernelTensorType(type);
  if (tensor.getDevice() == builder.getDevice())
    return {builder, operand};
  require(tensor.getRank() == 0 && tensor.getDevice() == "cpu", "it mixes devices");
  return builder.callFactory("aten::_to_copy", operand, {},
                             TensorType::get({}, tensor.getDtype(), builder.getDevice()));
}

Tensors TorchOp::tensors(StringRef name) const {
  return llvm::map_to_vector(items(name), [&](Attribute item) {
    return isa<mlir::UnitAttr>(item) ? Tensor() : asTensor(item, name);
  });
}

TensorType TorchOp::typeOf(StringRef name) const {
  Value operand = operandOf(argument(name));
  return operand ? kernelTensorType(operand.getType()) : tensor(name).type();
}

Tensor TorchOp::floating(StringRef name) const {
  Tensor operand = tensor(name);
  require(isFloat(operand.dtype()) && isFloat(dtype()), "it needs floating-point operands");
  return operand.roundedTo(dtype());
}

Tensor TorchOp::scalar(StringRef name, DType dtype) const {
  Tensor number = tensor(name);
  require(fits(number.constant().value_or(0), dtype),
          "'" + name + "' does not fit in " + stringifyDType(dtype));
  return number.to(dtype);
}

Expr TorchOp::asSize(Attribute argument, StringRef name) const {
  if (auto flag = dyn_cast<mlir::BoolAttr>(argument))
    return flag.getValue();
  if (auto integer = dyn_cast<mlir::IntegerAttr>(argument))
    return integer.getInt();
  if (auto size = dyn_cast<SizeAttr>(argument))
    return size.getValue();
  Value operand = operandOf(argument);
  require(operand && isa<IntType>(operand.getType()), "'" + name + "' is not a known integer");
  return cast<IntType>(operand.getType()).getValue();
}

Exprs TorchOp::sizes(StringRef name) const {
  return llvm::map_to_vector<4>(items(name), [&](Attribute item) { return asSize(item, name); });
}

int64_t TorchOp::integer(StringRef name) const { return constantOf(size(name), name); }

Dims TorchOp::integers(StringRef name) const {
  return llvm::map_to_vector(sizes(name), [&](const Expr &item) { return constantOf(item, name); });
}

double TorchOp::real(StringRef name) const {
  std::optional<double> value = tensor(name).constant();
  if (!value)
    refuse("'" + name + "' is not a constant");
  return *value;
}

StringRef TorchOp::text(StringRef name) const {
  if (auto option = dyn_cast<OptionAttr>(argument(name)))
    return option.getValue();
  auto string = dyn_cast<mlir::StringAttr>(argument(name));
  require(string != nullptr, "'" + name + "' is not given by name");
  return string.getValue();
}

Window TorchOp::sliceWindow(ArrayRef<Expr> whole, const Expr &length) const {
  int64_t dim = existingDim(integer("dim"), int64_t(whole.size()));
  return Window::ofSlice(whole[dim], dim, has("start") ? size("start") : 0,
                         has("end") ? size("end") : whole[dim], integer("step"), length);
}

} // namespace thunder::decomposition
