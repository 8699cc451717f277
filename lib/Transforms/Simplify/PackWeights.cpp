#include "FrozenOps.h"

#include "thunder/Dialect/Prims.h"
#include "thunder/Dialect/Views.h"
#include "thunder/Executors/TargetBackend.h"
#include "thunder/Kernel/Hints.h"
#include "thunder/Transforms/Freeze.h"

namespace thunder {

#define GEN_PASS_DEF_PACKWEIGHTSPASS
#include "thunder/Transforms/Freeze.h.inc"

namespace {

using namespace prims;

/// Writes the prims that store a matrix in panels, and the views that show it as it was.
class Packer {
public:
  Packer(Operation *product, FrozenOps &frozen)
      : builder(product), product(product), frozen(frozen) {}

  /// The last two dimensions of `weight` are its lines and its depth, or the reverse.
  Value pack(Value weight, bool linesFirst, Packing packing) {
    TensorType whole = tensorType(weight);
    int64_t batch = whole.getRank() - 2;
    int64_t lineDim = batch + (linesFirst ? 0 : 1);
    Exprs sizes(whole.getSizes());
    Expr panels = ceilDiv(sizes[lineDim], packing.width);
    sizes[lineDim] = panels * packing.width;
    auto origin = SizesAttr::get(builder.getContext(), std::vector<Expr>(sizes.size()));
    bool overhangs = ArrayRef<Expr>(sizes) != whole.getSizes();
    if (overhangs) {
      Value zero = create<FullOp>(whole.withSizes({}), builder.getI64IntegerAttr(0));
      weight = create<PadOp>(whole.withSizes(sizes), weight, zero, origin,
                             SmallVector<int64_t>(sizes.size(), 0));
    }
    Exprs lines = {panels, packing.width};
    Exprs depth = {floorDiv(sizes[2 * batch + 1 - lineDim], packing.terms), packing.terms};
    Exprs split(whole.getSizes().drop_back(2));
    split.append(linesFirst ? lines : depth);
    split.append(linesFirst ? depth : lines);
    auto order = llvm::to_vector(llvm::seq(batch));
    for (int64_t dim : linesFirst ? std::array{0, 2, 1, 3} : std::array{2, 0, 3, 1})
      order.push_back(batch + dim);
    weight = create<ReshapeOp>(whole.withSizes(split), weight);
    weight = create<CloneOp>(
        TensorType::get(split, whole.getDtype(), whole.getDevice(), denseStrides(split, order)),
        weight);
    weight = create<ReshapeOp>(whole.withSizes(sizes), weight);
    return overhangs ? create<SliceOp>(whole.withSizes(whole.getSizes()), weight, origin,
                                       SmallVector<int64_t>(sizes.size(), 1))
                     : weight;
  }

private:
  template <typename Op, typename... Arguments>
  Value create(TensorType type, Arguments &&...arguments) {
    Op op = Op::create(builder, product->getLoc(), type, std::forward<Arguments>(arguments)...);
    claim(op, claimantOf(product));
    frozen.add(op, /*isWorthKeeping=*/isa<CloneOp>(op));
    return op;
  }

  OpBuilder builder;
  Operation *product;
  FrozenOps &frozen;
};

class WeightPreparer {
public:
  explicit WeightPreparer(mlir::func::FuncOp graph) : graph(graph), hints(graph), frozen(graph) {}

  void run() {
    if (frozen.empty())
      return;
    for (Operation &op : graph.front())
      if (std::shared_ptr<const TargetBackend> target = findTarget(claimantOf(&op))) {
        if (isa<MatmulOp>(op))
          for (mlir::OpOperand &use : op.getOpOperands())
            packFactor(use, *target);
        admit(&op);
      }
    if (Operation *invoke = frozen.outline("packed"))
      claim(invoke, kPythonExecutor);
  }

private:
  void admit(Operation *op) {
    if (!isPrim(op) || !frozen.canCompute(op))
      return;
    TensorType type = tensorType(op->getResult(0));
    bool isVector = type.getRank() <= 1;
    // What a weight's elements are repeated for would be larger than the weight.
    bool repeats = isa<BroadcastInDimOp, StridedViewOp>(op) &&
                   type.getNumElements() != tensorType(op->getOperand(0)).getNumElements();
    if (isa<FullOp>(op) || (isa<BroadcastInDimOp, ConvertOp>(op) && isVector) ||
        ((isView(op) || isa<PadOp>(op)) && !repeats))
      frozen.add(op, /*isWorthKeeping=*/false);
    else if (isElementwise(op) && (isVector || isa<CloneOp>(op)))
      frozen.add(op, /*isWorthKeeping=*/true);
  }

  void packFactor(mlir::OpOperand &use, const TargetBackend &target) {
    Operation *product = use.getOwner();
    bool isLeft = use.getOperandNumber() == 0;
    ArrayRef<Expr> sizes = tensorType(product->getResult(0)).getSizes();
    double otherLines = hints(sizes[sizes.size() - (isLeft ? 1 : 2)]);
    Value weight = use.get();
    // A convolution repeats its weight for each image.
    auto repeat = weight.getDefiningOp<BroadcastInDimOp>();
    if (repeat && !frozen.contains(weight)) {
      TensorType own = repeat.getA().getType();
      auto last = int64_t(sizes.size()) - 1;
      if (repeat.getDims().take_back(2) != ArrayRef<int64_t>{last - 1, last} ||
          own.getSizes().take_back(2) != repeat.getType().getSizes().take_back(2))
        return;
      otherLines *= hints(repeat.getType().getNumElements()) / hints(own.getNumElements());
      weight = repeat.getA();
    }
    std::optional<Packing> packing =
        frozen.contains(weight) ? target.choosePacking(use, otherLines) : std::nullopt;
    if (!packing)
      return;
    Value &packed = packings[{weight, unsigned(isLeft)}];
    if (!packed)
      packed = Packer(product, frozen).pack(weight, isLeft, *packing);
    if (weight == use.get())
      return use.set(packed);
    Operation *again = OpBuilder(product).clone(*repeat);
    again->setOperand(0, packed);
    use.set(again->getResult(0));
    if (repeat.use_empty())
      repeat.erase();
  }

  mlir::func::FuncOp graph;
  kernel::Hints hints;
  FrozenOps frozen;
  llvm::DenseMap<std::pair<Value, unsigned>, Value> packings;
};

struct PackWeights : impl::PackWeightsPassBase<PackWeights> {
  void runOnOperation() override {
    for (auto graph : llvm::to_vector(getOperation().getOps<mlir::func::FuncOp>()))
      if (graph.isPublic() && graph.getBody().hasOneBlock())
        WeightPreparer(graph).run();
  }
};

} // namespace
} // namespace thunder
