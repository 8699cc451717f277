#pragma once

#include "Tensor.h"

#include "thunder/Decompose/StorageFacts.h"
#include "thunder/Dialect/Combiner.h"
#include "thunder/Executors/TargetBackend.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

namespace thunder::decomposition {

using Dims = SmallVector<int64_t>;

/// Creates the ops of one decomposition, all on one device. Each is verified at once, so that a
/// call that makes no sense ends in a `Refusal` and never in invalid prims.
class Builder {
public:
  /// `fuser` is the executor that is to run the prims of `call`, if that is known.
  Builder(OpBuilder &builder, Operation *call, StringRef fuser, const StorageFacts &facts);
  Builder(const Builder &) = delete;
  Builder &operator=(const Builder &) = delete;

  /// Refuses with the error that `check` reports, if it fails.
  void verify(llvm::function_ref<LogicalResult()> check);

  mlir::StringAttr getDevice() const { return device; }
  void setDevice(mlir::StringAttr newDevice);
  /// Whether CPU tensors stand in for those of the target's device.
  bool isEmulated() const { return emulates && device == "cpu"; }
  /// Whether the results to match are those of eager's CUDA kernels, which round and draw
  /// differently from its CPU kernels. What is faster is for the target to say instead.
  bool followsCuda() const {
    return kindOfDevice(emulates ? target->device() : device.getValue()) == "cuda";
  }
  /// Whether eager rounds an f64 straight to `dtype`, where the prim goes by way of f32.
  bool roundsOnceTo(DType dtype) const;
  Abilities abilities() const { return target ? target->abilities() : Abilities(); }
  /// Refuses if the target does not want the product.
  ProductForm formOf(const ProductShape &product) const;
  /// The function that holds the call; null if the call is itself part of a decomposition.
  Operation *graph() const { return source->getParentOp(); }
  const StorageFacts &storage() const { return facts; }
  mlir::Builder &attributes() { return builder; }

  /// A bool, integer, float or size attribute as a Python number.
  Tensor number(Attribute literal);
  Tensor number(const Expr &integer);
  Tensor full(ArrayRef<Expr> sizes, Attribute literal, DType dtype);
  Tensor full(ArrayRef<Expr> sizes, double value, DType dtype);
  Tensor iota(const Expr &length, const Expr &start = 0, const Expr &step = 1);

  /// The operands have one shape.
  Tensor elementwise(StringRef prim, ArrayRef<Tensor> operands, DType result);
  Tensor reduce(StringRef prim, Tensor a, ArrayRef<int64_t> dims, DType result);

  Tensor broadcastInDim(Tensor a, ArrayRef<Expr> sizes, ArrayRef<int64_t> dims);
  Tensor reshape(Tensor a, ArrayRef<Expr> sizes);
  Tensor transpose(Tensor a, ArrayRef<int64_t> permutation);
  Tensor slice(Tensor a, ArrayRef<Expr> sizes, ArrayRef<Expr> starts, ArrayRef<int64_t> steps);
  Tensor stridedView(Tensor a, ArrayRef<Expr> sizes, ArrayRef<Expr> starts, ArrayRef<Expr> steps);
  Tensor flip(Tensor a, ArrayRef<int64_t> dims);
  Tensor pad(Tensor a, Tensor value, ArrayRef<Expr> sizes, ArrayRef<Expr> low,
             ArrayRef<int64_t> interior);
  Tensor updateSlice(Tensor a, Tensor update, ArrayRef<Expr> starts, ArrayRef<int64_t> steps);
  Tensor cat(ArrayRef<Tensor> tensors, int64_t dim);
  /// The result has the sizes of the indices.
  Tensor index(Tensor a, ArrayRef<Tensor> indices, ArrayRef<int64_t> dims,
               std::optional<IndexCheck> check);
  /// With no `combine`, an update replaces the element.
  Tensor scatterAt(Tensor a, Tensor updates, ArrayRef<Tensor> indices, ArrayRef<int64_t> dims,
                   std::optional<Combiner> combine, std::optional<IndexCheck> check);
  Tensor scan(Tensor a, int64_t dim, Combiner combine);
  /// `order` is that of the result's dimensions in memory, if it is not the default.
  Tensor matmul(Tensor a, Tensor b, ArrayRef<int64_t> order = {});
  /// A copy whose dimensions lie in memory in `order`, the outermost first.
  Tensor laidOut(Tensor a, ArrayRef<int64_t> order);
  /// It takes the arguments of a region of `prims.attention`, and gives what that yields.
  using Function = llvm::function_ref<Tensor(ArrayRef<Tensor>)>;
  enum class Attending : uint8_t { Means, Statistics, Plain, Paired, Gradients };
  Tensor attention(ArrayRef<Tensor> operands, Function score, Function mask, Attending form);
  /// What a region of torch ops yields for these arguments. Those that it leaves unused may be
  /// absent.
  Tensor inlined(mlir::Region &function, ArrayRef<Tensor> arguments);
  Tensor copyInto(Tensor source, Tensor destination);

  /// A call into PyTorch whose first argument is `operand`, if there is one, followed by
  /// `literals`. It makes a tensor of `type`, and is told its dtype and device by keyword.
  Tensor callFactory(StringRef target, Value operand, ArrayRef<Attribute> literals,
                     TensorType type);
  /// A call that overwrites `destination`, which nothing else may use, with random numbers.
  Tensor callRandomFill(StringRef target, Tensor destination, ArrayRef<Attribute> literals);
  /// A call that takes counters from the generator, and makes an i64 vector of `length`. The
  /// arguments name `operand`, if there is one, as number 0.
  Tensor callReserve(StringRef target, Value operand, ArrayRef<Attribute> arguments,
                     int64_t length);
  /// A call that raises `message` unless all of the bool tensor `condition` is true.
  void callAssert(Tensor condition, StringRef message);

  /// Makes `view` a result of exactly `type`, which shares its operand's storage.
  Value finishView(Tensor view, TensorType type);
  /// Makes `tensor` a result of exactly `type`, with storage of its own.
  Value finishFresh(Tensor tensor, TensorType type);
  /// Erases the ops that no result needs.
  void sweep();

private:
  TensorType typeOf(ArrayRef<Expr> sizes, DType dtype, ArrayRef<Expr> strides = {}) const;
  /// Channels-last if one of `models` is, so that images keep that layout wherever fusion stores
  /// them.
  TensorType typeAfter(ArrayRef<Tensor> models, ArrayRef<Expr> sizes, DType dtype) const;
  SizesAttr sizesAttr(ArrayRef<Expr> sizes);
  Tensor adopt(Operation *op);
  template <typename Op, typename... Arguments>
  Tensor create(TensorType type, Arguments &&...arguments);
  Value finish(Value value, TensorType type);

  OpBuilder &builder;
  Operation *source;
  const StorageFacts &facts;
  Location location;
  std::shared_ptr<const TargetBackend> target;
  bool emulates;
  mlir::StringAttr device;
  llvm::SetVector<Operation *> built;
  llvm::DenseSet<Operation *> finished;
};

/// The literal in every element of `tensor`, or null if it is no `full`.
Attribute fillValue(Tensor tensor);
/// An integer attribute where `integer` is constant, else a size attribute.
Attribute integerLiteral(mlir::MLIRContext *context, const Expr &integer);
Attribute listLiteral(mlir::MLIRContext *context, ArrayRef<Expr> integers);

} // namespace thunder::decomposition
