// The rules for attention and its two functions, as a prim and as a callback.

#include "thunder/Dialect/GraphOps.h"
#include "thunder/Dialect/Prims.h"

namespace thunder {
namespace {

using prims::AttentionOp;

bool isScalar(Type type, llvm::function_ref<bool(DType)> accepts) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor && tensor.getRank() == 0 && accepts(tensor.getDtype());
}

/// A prim's function is `strict` about dtypes, where a callback's are converted.
LogicalResult verifyFunction(Operation *op, unsigned number, ValueRange captured, bool strict) {
  bool isScore = number == 0;
  size_t products = !isScore ? 0 : strict ? cast<AttentionOp>(op).countProducts() : 1;
  auto fail = [&] { return op->emitOpError() << "needs a " << (isScore ? "score" : "mask"); };
  if (!op->getRegion(number).hasOneBlock())
    return fail() << " of one block";
  mlir::Block &body = op->getRegion(number).front();
  SmallVector<Type> types(body.getArgumentTypes());
  size_t scalars = AttentionOp::kPositions + products;
  if (types.size() < scalars ||
      !llvm::equal(ArrayRef(types).drop_front(scalars), captured.getTypes()))
    return fail() << " that takes " << scalars << " scalars and then what the op captures";
  auto isScoreDtype = [&](DType dtype) { return !strict || dtype == DType::F32; };
  auto isPosition = [&](DType dtype) { return strict ? dtype == DType::I64 : isExact(dtype); };
  for (size_t at : llvm::seq(scalars))
    if (!(at < products ? isScalar(types[at], isScoreDtype) : isScalar(types[at], isPosition)))
      return fail() << " that takes 0-d tensors: an f32 product, if any, and i64 positions";
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (!yield || yield.getNumOperands() != 1 ||
      !isScalar(yield.getOperand(0).getType(),
                [&](DType dtype) { return isScore ? isScoreDtype(dtype) : dtype == DType::Bool; }))
    return fail() << " that yields one 0-d tensor of " << (isScore ? "f32" : "bool");
  return success();
}

} // namespace

LogicalResult CallbackOp::verifyRegions() {
  if (llvm::all_of(getFunctions(), [](mlir::Region &function) { return function.empty(); }))
    return success();
  if (getFunctions().size() != 2 || getNumOperands() < 3)
    return emitOpError() << "with regions needs two of them, and a query, a key and a value";
  return success(succeeded(verifyFunction(*this, 0, getInputs(), /*strict=*/false)) &&
                 succeeded(verifyFunction(*this, 1, getInputs(), /*strict=*/false)));
}

LogicalResult YieldOp::verify() {
  if (llvm::isa_and_present<RegionOp, CallbackOp, AttentionOp>((*this)->getParentOp()))
    return success();
  return emitOpError() << "expects parent op 'thunder.region', or a function of attention";
}

bool AttentionOp::admits(Operation *op) {
  return isPrim(op) && !isReduction(op) &&
         !isa<AttentionOp, MatmulOp, ScanOp, ScatterAtOp, CopyIntoOp>(op);
}

LogicalResult AttentionOp::verify() {
  TensorType query = getQuery().getType();
  TensorType key = getKey().getType();
  TensorType value = getValue().getType();
  if (!llvm::all_equal({query.getRank(), key.getRank(), value.getRank(), int64_t(4)}))
    return emitOpError() << "needs a query, a key and a value of four dimensions";
  if (!llvm::all_equal({query.getDtype(), key.getDtype(), value.getDtype()}) ||
      !(query.getDtype() == DType::F32 || isHalf(query.getDtype())))
    return emitOpError() << "needs a query, a key and a value of one dtype: f32, f16 or bf16";
  if (query.getSizes().take_front(2) != key.getSizes().take_front(2) ||
      query.getSizes().back() != key.getSizes().back() ||
      key.getSizes().drop_back() != value.getSizes().drop_back())
    return emitOpError() << "needs the sizes [B, H, L, D], [B, H, S, D] and [B, H, S, E]";
  if (getPlain() ? getStatistics() : getPaired())
    return emitOpError() << "must be plain to be paired, and then has no statistics";
  auto isLike = [&](size_t at, TensorType model) {
    return at < getCaptured().size() &&
           tensorType(getCaptured()[at]).getSizes() == model.getSizes() &&
           tensorType(getCaptured()[at]).getDtype() == model.getDtype();
  };
  if (getPaired() && !(isLike(0, query) && isLike(1, key)))
    return emitOpError()
           << "is paired, and so must first capture tensors like its query and its key";
  Exprs sizes(query.getSizes());
  sizes.back() = value.getSizes().back() + (getStatistics() ? kStatistics : 0);
  if (getGradients()) {
    if (getPlain() || getStatistics() || query.getSizes() != value.getSizes())
      return emitOpError() << "gives gradients, and so needs operands of equal sizes, and neither "
                              "'plain' nor 'statistics'";
    if (!isLike(0, query) || getCaptured().size() < 2 ||
        tensorType(getCaptured()[1]).getSizes() != query.getSizes().drop_back() ||
        tensorType(getCaptured()[1]).getDtype() != DType::F32)
      return emitOpError() << "gives gradients, and so must first capture a tensor like its query, "
                              "and one of [B, H, L] in f32";
    sizes.back() *= kGradients;
  }
  if (getType().getSizes() != ArrayRef<Expr>(sizes) || getType().getDtype() != DType::F32)
    return emitOpError() << "needs an f32 result of sizes " << toString(sizes);
  for (Value operand : getOperands())
    if (tensorType(operand).getDevice() != getType().getDevice())
      return emitOpError() << "mixes devices";
  return success();
}

LogicalResult AttentionOp::verifyRegions() {
  for (mlir::Region *function : getRegions()) {
    if (failed(verifyFunction(*this, function->getRegionNumber(), getCaptured(), /*strict=*/true)))
      return failure();
    for (Operation &op : function->front().without_terminator())
      if (!admits(&op))
        return op.emitOpError() << "cannot stand in a function of attention";
  }
  return success();
}

} // namespace thunder
