#include "Arguments.h"

#include "mlir/IR/Operation.h"

namespace thunder::exporter {
namespace {

using format::ArgumentKind;

std::unique_ptr<format::ArgumentT> make(ArgumentKind kind, int64_t integer = 0) {
  auto argument = std::make_unique<format::ArgumentT>();
  argument->kind = kind;
  argument->integer = integer;
  return argument;
}

std::unique_ptr<format::ArgumentT> makeText(ArgumentKind kind, StringRef text) {
  auto argument = make(kind);
  argument->text = text.str();
  return argument;
}

std::unique_ptr<format::ArgumentT> makeNumber(ArgumentKind kind, double real, double imag) {
  auto argument = make(kind);
  argument->number = std::make_unique<format::Number>(real, imag);
  return argument;
}

std::unique_ptr<format::ArgumentT> exportOption(OptionAttr option) {
  switch (option.getKind()) {
  case OptionKind::DType:
    return make(ArgumentKind::DType, int64_t(exportDType(*symbolizeDType(option.getValue()))));
  case OptionKind::Device:
    return makeText(ArgumentKind::Device, option.getValue());
  case OptionKind::Layout:
    return makeText(ArgumentKind::Layout, option.getValue());
  case OptionKind::MemoryFormat:
    return makeText(ArgumentKind::MemoryFormat, option.getValue());
  }
  llvm_unreachable("unknown kind of option");
}

} // namespace

std::unique_ptr<format::ArgumentT> exportArgument(Attribute argument, Operation *op,
                                                  Tables &tables) {
  if (auto operand = dyn_cast<OperandAttr>(argument))
    return make(ArgumentKind::Slot, tables.slot(op->getOperand(operand.getIndex())));
  if (auto size = dyn_cast<SizeAttr>(argument))
    return make(ArgumentKind::Size, tables.size(size.getValue()));
  if (auto flag = dyn_cast<mlir::BoolAttr>(argument))
    return make(ArgumentKind::Bool, flag.getValue());
  if (auto integer = dyn_cast<mlir::IntegerAttr>(argument))
    return make(ArgumentKind::Int, integer.getInt());
  if (auto real = dyn_cast<mlir::FloatAttr>(argument))
    return makeNumber(ArgumentKind::Float, real.getValueAsDouble(), 0);
  if (auto complex = dyn_cast<ComplexAttr>(argument))
    return makeNumber(ArgumentKind::Complex, complex.getReal().getValueAsDouble(),
                      complex.getImag().getValueAsDouble());
  if (auto text = dyn_cast<mlir::StringAttr>(argument))
    return makeText(ArgumentKind::String, text.getValue());
  if (auto option = dyn_cast<OptionAttr>(argument))
    return exportOption(option);
  if (auto items = dyn_cast<mlir::ArrayAttr>(argument)) {
    auto list = make(ArgumentKind::List);
    for (Attribute item : items)
      list->items.push_back(exportArgument(item, op, tables));
    return list;
  }
  return make(ArgumentKind::None);
}

} // namespace thunder::exporter
