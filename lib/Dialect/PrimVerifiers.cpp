#include "thunder/Dialect/Combiner.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Dialect/Views.h"

namespace thunder::prims {
namespace {

TensorType resultType(Operation *op) { return tensorType(op->getResult(0)); }

LogicalResult verifySizes(Operation *op, StringRef what, TensorType type, ArrayRef<Expr> expected) {
  if (type.getSizes() == expected)
    return success();
  return op->emitOpError() << "has " << what << " of sizes " << toString(type.getSizes())
                           << ", but needs " << toString(expected);
}

LogicalResult verifyDtype(Operation *op, StringRef what, TensorType type, DType expected) {
  if (type.getDtype() == expected)
    return success();
  return op->emitOpError() << "has " << what << " of dtype " << stringifyDType(type.getDtype())
                           << ", but needs " << stringifyDType(expected);
}

LogicalResult verifyOneDevice(Operation *op) {
  for (Value operand : op->getOperands())
    if (tensorType(operand).getDevice() != resultType(op).getDevice())
      return op->emitOpError() << "mixes the devices " << tensorType(operand).getDevice() << " and "
                               << resultType(op).getDevice();
  return success();
}

/// For prims that only move the elements of `sources`.
LogicalResult verifyMove(Operation *op, ValueRange sources) {
  for (Value source : sources)
    if (failed(verifyDtype(op, "an operand", tensorType(source), resultType(op).getDtype())))
      return failure();
  return verifyOneDevice(op);
}

LogicalResult verifyCount(Operation *op, StringRef what, size_t count, int64_t rank) {
  if (int64_t(count) == rank)
    return success();
  return op->emitOpError() << "has " << count << " " << what << ", but needs " << rank;
}

LogicalResult verifyRisingDims(Operation *op, ArrayRef<int64_t> dims, int64_t rank) {
  for (auto [i, dim] : llvm::enumerate(dims)) {
    if (dim < 0 || dim >= rank)
      return op->emitOpError() << "names dimension " << dim << " of a tensor of rank " << rank;
    if (i > 0 && dim <= dims[i - 1])
      return op->emitOpError() << "needs strictly rising dimensions";
  }
  return success();
}

/// `part`, laid out from `starts` by `steps`, lies within `whole` as far as constants can tell.
LogicalResult verifyWindow(Operation *op, TensorType whole, TensorType part, ArrayRef<Expr> starts,
                           ArrayRef<int64_t> steps) {
  if (failed(verifyCount(op, "dimensions in its slice", part.getRank(), whole.getRank())) ||
      failed(verifyCount(op, "starts", starts.size(), whole.getRank())) ||
      failed(verifyCount(op, "steps", steps.size(), whole.getRank())))
    return failure();
  for (auto [dim, size, length, start, step] :
       llvm::enumerate(whole.getSizes(), part.getSizes(), starts, steps)) {
    if (step < 1)
      return op->emitOpError() << "needs positive steps, not " << step;
    Expr room = size - start;
    bool overruns = room.isConstant() && length.isConstant() && length != 0 &&
                    ceilDiv(room, step).constantTerm() < length.constantTerm();
    if (start.asConstant().value_or(0) < 0 || overruns)
      return op->emitOpError() << "takes " << length.str() << " elements from " << start.str()
                               << " in steps of " << step << ", but dimension " << dim
                               << " has size " << size.str();
  }
  return success();
}

LogicalResult verifyAccepted(Operation *op, DType dtype, Accepts accepts) {
  bool narrow = !isExact(dtype) && byteWidth(dtype) <= 2 && dtype != DType::U16;
  StringRef expected;
  if (accepts == Accepts::Exact && !isExact(dtype))
    expected = "integer or bool";
  else if (accepts == Accepts::Index && dtype != DType::I64)
    expected = "i64";
  else if (accepts == Accepts::Float && (isExact(dtype) || narrow))
    expected = "f32 or f64";
  else if (accepts == Accepts::Arithmetic && narrow)
    expected = "bool, integer, f32 or f64";
  if (expected.empty())
    return success();
  return op->emitOpError() << "takes " << expected << " operands, not " << stringifyDType(dtype);
}

LogicalResult verifyGives(Operation *op, DType operand, Gives gives) {
  TensorType result = resultType(op);
  switch (gives) {
  case Gives::Same:
    return verifyDtype(op, "a result", result, operand);
  case Gives::Bool:
    return verifyDtype(op, "a result", result, DType::Bool);
  case Gives::Index:
    return verifyDtype(op, "a result", result, DType::I64);
  case Gives::Single:
    return verifyDtype(op, "a result", result, DType::F32);
  case Gives::SameWidth:
    if (byteWidth(operand) != byteWidth(result.getDtype()))
      return op->emitOpError() << "needs dtypes of one width, not " << stringifyDType(operand)
                               << " and " << stringifyDType(result.getDtype());
    break;
  case Gives::Any:
    break;
  }
  return success();
}

/// `indices` and `dims` give a place in the first operand for each element of `picked`.
LogicalResult verifyPlaces(Operation *op, TensorType picked, ValueRange indices,
                           ArrayRef<int64_t> dims) {
  TensorType input = tensorType(op->getOperand(0));
  if (failed(verifyCount(op, "dimensions", dims.size(), input.getRank())) ||
      failed(verifyCount(op, "indices", indices.size(), llvm::count(dims, -1))))
    return failure();
  for (auto [size, dim] : llvm::zip(input.getSizes(), dims)) {
    if (dim == -1)
      continue;
    if (failed(verifyRisingDims(op, dim, picked.getRank())))
      return failure();
    if (size != picked.getSizes()[dim])
      return op->emitOpError() << "carries a dimension of size " << size.str() << " to one of size "
                               << picked.getSizes()[dim].str();
  }
  for (Value index : indices)
    if (failed(verifySizes(op, "an index", tensorType(index), picked.getSizes())) ||
        failed(verifyDtype(op, "an index", tensorType(index), DType::I64)))
      return failure();
  return success();
}

LogicalResult verifyCombiner(Operation *op, StringRef prim) {
  if (symbolizeCombiner(prim))
    return success();
  return op->emitOpError() << "combines by add, mul, maximum or minimum, not by '" << prim << "'";
}

} // namespace

LogicalResult verifyElementwise(Operation *op, Accepts accepts, Gives gives) {
  DType dtype = tensorType(op->getOperands().back()).getDtype();
  for (auto [i, operand] : llvm::enumerate(op->getOperands())) {
    bool isPredicate = i == 0 && accepts == Accepts::PredicateAndAny;
    if (failed(verifySizes(op, "an operand", tensorType(operand), resultType(op).getSizes())) ||
        failed(verifyDtype(op, isPredicate ? "a predicate" : "an operand", tensorType(operand),
                           isPredicate ? DType::Bool : dtype)))
      return failure();
  }
  return success(succeeded(verifyAccepted(op, dtype, accepts)) &&
                 succeeded(verifyGives(op, dtype, gives)) && succeeded(verifyOneDevice(op)));
}

LogicalResult verifyReduction(Operation *op, Gives gives) {
  TensorType input = tensorType(op->getOperand(0));
  ArrayRef<int64_t> dims = reducedDims(op);
  if (failed(verifyRisingDims(op, dims, input.getRank())))
    return failure();
  Exprs kept;
  for (auto [dim, size] : llvm::enumerate(input.getSizes())) {
    if (!llvm::is_contained(dims, int64_t(dim)))
      kept.push_back(size);
    else if (size == 0 && !isa<SumOp, ProdOp>(op) && input.getDtype() != DType::Bool)
      return op->emitOpError() << "has no value for the empty dimension " << dim;
  }
  return success(succeeded(verifySizes(op, "a result", resultType(op), kept)) &&
                 succeeded(verifyGives(op, input.getDtype(), gives)) &&
                 succeeded(verifyOneDevice(op)));
}

LogicalResult IotaOp::verify() {
  DType dtype = getType().getDtype();
  if (getType().getRank() != 1 || !isExact(dtype) || dtype == DType::Bool)
    return emitOpError() << "makes a vector of integers, not " << getType();
  return success();
}

LogicalResult BroadcastInDimOp::verify() {
  TensorType input = getA().getType();
  if (failed(verifyCount(*this, "dimensions", getDims().size(), input.getRank())) ||
      failed(verifyRisingDims(*this, getDims(), getType().getRank())))
    return failure();
  for (auto [size, dim] : llvm::zip(input.getSizes(), getDims()))
    if (size != 1 && size != getType().getSizes()[dim])
      return emitOpError() << "cannot broadcast size " << size.str() << " to "
                           << getType().getSizes()[dim].str();
  return verifyMove(*this, getA());
}

LogicalResult ReshapeOp::verify() {
  TensorType input = getA().getType();
  if (input.getNumElements() != getType().getNumElements())
    return emitOpError() << "cannot reshape " << toString(input.getSizes()) << " to "
                         << toString(getType().getSizes());
  return verifyMove(*this, getA());
}

LogicalResult TransposeOp::verify() {
  TensorType input = getA().getType();
  SmallVector<int64_t> sorted(getPermutation());
  llvm::sort(sorted);
  if (!llvm::equal(sorted, llvm::seq(input.getRank())))
    return emitOpError() << "needs a permutation of " << input.getRank() << " dimensions";
  Exprs sizes;
  for (int64_t dim : getPermutation())
    sizes.push_back(input.getSizes()[dim]);
  return success(succeeded(verifySizes(*this, "a result", getType(), sizes)) &&
                 succeeded(verifyMove(*this, getA())));
}

LogicalResult SliceOp::verify() {
  return success(succeeded(verifyWindow(*this, getA().getType(), getType(), getStarts().getValue(),
                                        getSteps())) &&
                 succeeded(verifyMove(*this, getA())));
}

LogicalResult StridedViewOp::verify() {
  TensorType input = getA().getType();
  ArrayRef<Expr> starts = getStarts().getValue();
  ArrayRef<Expr> steps = getSteps().getValue();
  if (failed(verifyCount(*this, "starts", starts.size(), input.getRank())) ||
      failed(verifyCount(*this, "steps", steps.size(), input.getRank() * getType().getRank())))
    return failure();
  for (const Expr &amount : llvm::concat<const Expr>(starts, steps))
    if (amount.asConstant().value_or(0) < 0)
      return emitOpError() << "has the negative start or step " << amount.str();
  for (auto [dim, size, start] : llvm::enumerate(input.getSizes(), starts)) {
    Expr last = start;
    for (auto [along, length] : llvm::enumerate(getType().getSizes()))
      last += (length - 1) * getStepAlong(along)[dim];
    if (!getType().isEmpty() && (last - size).asConstant().value_or(-1) >= 0)
      return emitOpError() << "reaches position " << last.str() << ", but dimension " << dim
                           << " has size " << size.str();
  }
  return verifyMove(*this, getA());
}

LogicalResult FlipOp::verify() {
  return success(
      succeeded(verifyRisingDims(*this, getDims(), getType().getRank())) &&
      succeeded(verifySizes(*this, "a result", getType(), getA().getType().getSizes())) &&
      succeeded(verifyMove(*this, getA())));
}

LogicalResult PadOp::verify() {
  int64_t rank = getA().getType().getRank();
  if (failed(verifyCount(*this, "result dimensions", getType().getRank(), rank)) ||
      failed(verifyCount(*this, "low paddings", getLow().getValue().size(), rank)) ||
      failed(verifyCount(*this, "interior paddings", getInterior().size(), rank)) ||
      failed(verifySizes(*this, "a value", getValue().getType(), {})))
    return failure();
  if (llvm::any_of(getInterior(), [](int64_t gap) { return gap < 0 || gap > INT32_MAX; }))
    return emitOpError() << "needs interior paddings between 0 and 2^31";
  return verifyMove(*this, getOperands());
}

LogicalResult UpdateSliceOp::verify() {
  return success(
      succeeded(verifySizes(*this, "a result", getType(), getA().getType().getSizes())) &&
      succeeded(verifyWindow(*this, getType(), getUpdate().getType(), getStarts().getValue(),
                             getSteps())) &&
      succeeded(verifyMove(*this, getOperands())));
}

LogicalResult CatOp::verify() {
  auto dim = int64_t(getDim());
  if (getTensors().empty())
    return emitOpError() << "needs at least one tensor";
  if (failed(verifyRisingDims(*this, dim, getType().getRank())))
    return failure();
  Exprs sizes(getType().getSizes());
  Expr total;
  for (Value tensor : getTensors()) {
    TensorType type = tensorType(tensor);
    if (type.getRank() > dim)
      sizes[dim] = type.getSizes()[dim];
    if (failed(verifySizes(*this, "an operand", type, sizes)))
      return failure();
    total += sizes[dim];
  }
  sizes[dim] = total;
  return success(succeeded(verifySizes(*this, "a result", getType(), sizes)) &&
                 succeeded(verifyMove(*this, getTensors())));
}

LogicalResult IndexOp::verify() {
  return success(succeeded(verifyPlaces(*this, getType(), getIndices(), getDims())) &&
                 succeeded(verifyMove(*this, getA())));
}

LogicalResult ScatterAtOp::verify() {
  llvm::SmallDenseSet<int64_t> carried;
  for (int64_t dim : getDims())
    if (dim >= 0 && !carried.insert(dim).second)
      return emitOpError() << "names dimension " << dim << " twice";
  return success(
      succeeded(verifyPlaces(*this, getUpdates().getType(), getIndices(), getDims())) &&
      succeeded(verifySizes(*this, "a result", getType(), getA().getType().getSizes())) &&
      succeeded(verifyCombiner(*this, getCombine().value_or("add"))) &&
      succeeded(verifyMove(*this, {getA(), getUpdates()})));
}

LogicalResult ScanOp::verify() {
  return success(
      succeeded(verifyRisingDims(*this, int64_t(getDim()), getType().getRank())) &&
      succeeded(verifySizes(*this, "a result", getType(), getA().getType().getSizes())) &&
      succeeded(verifyCombiner(*this, getCombine())) && succeeded(verifyMove(*this, getA())));
}

LogicalResult MatmulOp::verify() {
  ArrayRef<Expr> result = getType().getSizes();
  if (result.size() < 2 || getA().getType().getRank() < 2)
    return emitOpError() << "needs at least two dimensions";
  Exprs left(result);
  Exprs right(result);
  left.back() = right[right.size() - 2] = getA().getType().getSizes().back();
  TensorType factor = getA().getType();
  TensorType other = getB().getType();
  auto isByte = [](TensorType type) {
    return llvm::is_contained({DType::I8, DType::U8}, type.getDtype());
  };
  bool widens = getType().getDtype() == DType::I32
                    ? isByte(factor) && isByte(other)
                    : getType().getDtype() == DType::F32 && isHalf(factor.getDtype()) &&
                          other.getDtype() == factor.getDtype();
  widens &= llvm::all_equal({factor.getDevice(), other.getDevice(), getType().getDevice()});
  return success(succeeded(verifySizes(*this, "a left operand", getA().getType(), left)) &&
                 succeeded(verifySizes(*this, "a right operand", getB().getType(), right)) &&
                 succeeded(verifyAccepted(*this, getType().getDtype(), Accepts::Arithmetic)) &&
                 (widens || succeeded(verifyMove(*this, getOperands()))));
}

LogicalResult CopyIntoOp::verify() {
  if (getType().isEmpty() || !hasRepeatedElements(getType()))
    return success(
        succeeded(verifySizes(*this, "a source", getSource().getType(), getType().getSizes())) &&
        succeeded(verifyMove(*this, getSource())));
  return emitOpError() << "cannot write to elements that share their place in memory";
}

} // namespace thunder::prims
