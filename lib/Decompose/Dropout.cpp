// Dropout as eager's `F.dropout` does it: the same draws, and a multiplication by 0 or by a scale.
// The CPU rounds that scale to the input's dtype, and a GPU does not.

#include "Draws.h"
#include "Table.h"

namespace thunder::decomposition {
namespace {

/// Where PyTorch draws for the emulator, dropout is the CPU's.
bool followsCudaDropout(const TorchOp &op) {
  return (op.builder.followsCuda() && !op.builder.isEmulated()) || drawsByPhilox(op.builder);
}

/// The order of the draws can depend on the layout, so the mask has eager's from the start.
Tensor drawMask(Builder &builder, TensorType type, double keepProbability) {
  mlir::MLIRContext *context = type.getContext();
  Tensor mask = builder.callFactory(
      "aten::empty_strided", {},
      {listLiteral(context, type.getSizes()), listLiteral(context, type.getStrides())}, type);
  return builder.callRandomFill(type.getDevice() == "cpu" ? "thunder_rng::bernoulli_"
                                                          : "aten::bernoulli_.float",
                                mask, builder.attributes().getF64FloatAttr(keepProbability));
}

Results dropout(const TorchOp &op) {
  Tensor input = op.floating("input");
  double p = op.real("p");
  require(p >= 0 && p <= 1, "'p' is not a probability");
  bool isCuda = followsCudaDropout(op);
  if ((p == 0 && !isCuda) || input.type().isEmpty() || (op.has("train") && !op.flag("train")))
    return {input, op.filled(1, 1)};
  if (p == 1)
    return {input * 0, op.filled(0, 1)};

  double scale = op.dtype() == DType::F64 ? 1 / (1 - p) : 1 / float(1 - p);
  if (!isCuda) {
    Tensor mask = drawMask(op.builder, op.resultType(1), 1 - p);
    return {input * where(mask, op.builder.full({}, scale, op.dtype()).widened(), 0), mask};
  }
  require(drawsByPhilox(op.builder), "PyTorch draws its numbers");
  Tensor mask = drawForDropout(op.tensor("input"), op.resultType()).to(input.dtype()) < 1 - p;
  return {input * where(mask, op.builder.full({}, scale, input.dtype()), 0), mask};
}

Tensor dropoutBackward(const TorchOp &op) {
  Tensor grad = op.floating("grad_output");
  Tensor scale =
      followsCudaDropout(op) ? op.tensor("scale").to(grad.dtype()) : op.promoted("scale");
  return grad * where(op.tensor("mask"), scale, 0);
}

} // namespace

void addDropout(Table &table) {
  table.add("native_dropout", dropout);
  table.add("native_dropout_backward", dropoutBackward);
}

} // namespace thunder::decomposition
