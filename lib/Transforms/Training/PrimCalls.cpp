#include "PrimCalls.h"

#include "thunder/Decompose/Decompose.h"
#include "thunder/Dialect/Prims.h"

#include "llvm/ADT/StringSet.h"

namespace thunder::training {
namespace {

std::string operatorOf(Operation *prim) { return ("thunder::" + primName(prim)).str(); }

Value writeBroadcast(CallWriter &writer, prims::BroadcastInDimOp prim, Value a) {
  TensorType type = prim.getType();
  Exprs sizes(type.getRank(), 1);
  for (auto [dim, size] : llvm::zip(prim.getDims(), tensorType(a).getSizes()))
    sizes[dim] = size;
  // `expand` adds dimensions in front by itself.
  size_t leading = prim.getDims().empty() ? sizes.size() : prim.getDims().front();
  if (ArrayRef<Expr>(sizes) == type.getSizes())
    return writer.reshape(a, sizes);
  a = writer.reshape(a, ArrayRef(sizes).drop_front(leading));
  Exprs strides(leading, 0);
  llvm::append_range(strides, tensorType(a).getStrides());
  for (auto [stride, own, size] : llvm::zip(strides, sizes, type.getSizes()))
    if (own != size)
      stride = 0;
  return writer.callView(
      "expand", TensorType::get(type.getSizes(), type.getDtype(), type.getDevice(), strides),
      {a, type.getSizes()});
}

} // namespace

bool hasCall(Operation *prim) {
  static const llvm::StringSet<> decomposed(llvm::from_range, decomposedTargets());
  if (prim->getNumResults() != 1 || !isKernelDType(tensorType(prim->getResult(0)).getDtype()))
    return false;
  if (auto broadcast = dyn_cast<prims::BroadcastInDimOp>(prim))
    return llvm::is_sorted(broadcast.getDims());
  return isa<prims::ConvertOp, prims::CloneOp, prims::FullOp, prims::ReshapeOp>(prim) ||
         ((isElementwise(prim) || isReduction(prim)) && prim->getDiscardableAttrs().empty() &&
          decomposed.contains(operatorOf(prim)));
}

Value writeCall(CallWriter &writer, Operation *prim, ArrayRef<Value> operands) {
  TensorType type = tensorType(prim->getResult(0));
  if (auto broadcast = dyn_cast<prims::BroadcastInDimOp>(prim))
    return writeBroadcast(writer, broadcast, operands[0]);
  if (auto full = dyn_cast<prims::FullOp>(prim))
    return writer.full(type, full.getValue());
  if (isa<prims::ReshapeOp>(prim))
    return writer.reshape(operands[0], type.getSizes());
  if (isa<prims::ConvertOp, prims::CloneOp>(prim))
    return writer.call("_to_copy", type, {operands[0], writer.dtype(type.getDtype())}, {"dtype"});
  SmallVector<CallWriter::Argument> arguments(operands.begin(), operands.end());
  if (isReduction(prim))
    arguments.emplace_back(Exprs(reducedDims(prim)));
  return writer.call(operatorOf(prim), type, arguments);
}

} // namespace thunder::training
