// Finds the loop nest of a region. Its axes start as the dimensions of the largest tensor that is
// reduced or stored, and every other such tensor is laid over them as a reshape.

#include "LoopOrder.h"
#include "NodeBuilder.h"

#include "thunder/Dialect/Prims.h"
#include "thunder/Kernel/Accesses.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace thunder::kernel {
namespace {

using Placements = llvm::DenseMap<Operation *, NodeBuilder::Placement>;

constexpr size_t kMaxAxes = 62;
// An op gives a few nodes for each index it is read at. Far more means a blow-up from rereading.
constexpr size_t kMaxNodesPerOp = 16;
constexpr size_t kSpareNodes = 1024;
constexpr size_t kMaxPieces = 4;
// In the units of `primCost`.
constexpr unsigned kWorthSharing = 8;

class Analysis {
public:
  Analysis(ArrayRef<Operation *> ops, ValueRange inputs, ValueRange outputs, const Hints &hints)
      : ops(ops), inputs(inputs), outputs(outputs),
        reductions(llvm::filter_to_vector(ops, isTrueReduction)) {
    plan.hints = hints;
    llvm::append_range(plan.inputs, llvm::map_range(inputs, tensorType));
    llvm::append_range(plan.outputs, llvm::map_range(outputs, tensorType));
  }

  std::optional<Plan> run() {
    if (!findOrdered() || !productsStandAlone() || !yieldsEveryWrite())
      return std::nullopt;
    joined = findSharingCat();
    llvm::copy_if(anchorSizes(), std::back_inserter(plan.extents),
                  [](const Expr &size) { return size != 1; });
    while (true) {
      IndexSpace space(plan);
      bool built = build(space);
      if (!space.wantedSplit) {
        if (!built)
          return std::nullopt;
        break;
      }
      if (plan.extents.size() >= kMaxAxes)
        return std::nullopt;
      auto [axis, outer, inner] = *space.wantedSplit;
      plan.extents[axis] = inner;
      plan.extents.insert(plan.extents.begin() + axis, outer);
    }
    orderLoops(plan);
    if (!plan.crossReductions().empty() && plan.reduced != only(plan.extents.size() - 1))
      return std::nullopt;
    if (plan.multiplies() &&
        (!llvm::has_single_bit(plan.reduced) ||
         llvm::any_of(plan.stores, [&](const Store &store) { return store.axes != plan.kept(); })))
      return std::nullopt;
    for (const Store &store : plan.stores)
      if (store.destination && !canStoreOver(plan, store, *store.destination))
        return std::nullopt;
    return std::move(plan);
  }

private:
  /// Whether there is at most one scan or scatter, and no reduction beside it.
  bool findOrdered() {
    auto found = llvm::filter_to_vector(ops, llvm::IsaPred<prims::ScanOp, prims::ScatterAtOp>);
    plan.ordered = found.empty() ? nullptr : found.front();
    return found.empty() || (found.size() == 1 && reductions.empty());
  }

  /// Matrix products share a kernel only with others of their sizes.
  bool productsStandAlone() const {
    return llvm::none_of(reductions, llvm::IsaPred<prims::MatmulOp>) ||
           llvm::all_of(reductions, [&](Operation *op) {
             return isa<prims::MatmulOp>(op) && walkedSizes(op) == walkedSizes(reductions.front());
           });
  }

  std::optional<unsigned> destinationOf(Value output) const {
    auto write = output.getDefiningOp<prims::CopyIntoOp>();
    auto input = write ? llvm::find(inputs, write.getDestination()) : inputs.end();
    return input == inputs.end() ? std::nullopt : std::optional<unsigned>(input - inputs.begin());
  }

  /// A write happens as the store of an output, and each to an input of its own.
  bool yieldsEveryWrite() const {
    llvm::SmallDenseSet<unsigned> written;
    for (Value output : outputs)
      if (std::optional<unsigned> input = destinationOf(output);
          input && !written.insert(*input).second)
        return false;
    return int64_t(written.size()) == llvm::count_if(ops, llvm::IsaPred<prims::CopyIntoOp>);
  }

  /// The only output, if it is a cat of like pieces that share costly work, as the gradient of a
  /// gated activation is. One iteration then computes an element of each piece.
  prims::CatOp findSharingCat() const {
    auto cat = outputs.size() == 1 ? outputs[0].getDefiningOp<prims::CatOp>() : nullptr;
    if (!cat || !reductions.empty() || plan.ordered || !llvm::is_contained(ops, cat) ||
        cat.getNumOperands() > kMaxPieces || cat.getType().isEmpty() ||
        !llvm::all_equal(llvm::map_range(
            cat.getTensors(), [](Value piece) { return tensorType(piece).getSizes(); })) ||
        tensorType(cat.getOperand(0)).getSizes()[cat.getDim()] == 1)
      return nullptr;
    llvm::DenseMap<Value, unsigned> piecesUsing;
    for (auto [number, piece] : llvm::enumerate(cat.getTensors()))
      piecesUsing[piece] |= 1U << number;
    unsigned sharedCost = 0;
    for (Operation *op : llvm::reverse(ops)) {
      unsigned pieces = piecesUsing.lookup(op->getResult(0));
      if (!isElementwise(op))
        continue;
      sharedCost += llvm::popcount(pieces) > 1 ? primCost(op) : 0;
      for (Value operand : op->getOperands())
        piecesUsing[operand] |= pieces;
    }
    return sharedCost >= kWorthSharing ? cat : nullptr;
  }

  bool buildPieces(IndexSpace &space, NodeBuilder &builder) {
    Exprs sizes(tensorType(joined.getOperand(0)).getSizes());
    Exprs index = space.indexOf(plan.allAxes(), sizes);
    Exprs place = index;
    for (Value piece : joined.getTensors()) {
      NodeId value = builder.element(piece, index);
      if (builder.hasFailed())
        return false;
      plan.stores.push_back(
          {0, value, linearize(place, joined.getType().getStrides()), plan.allAxes()});
      place[joined.getDim()] += sizes[joined.getDim()];
    }
    return true;
  }

  Exprs anchorSizes() {
    if (joined)
      return Exprs(tensorType(joined.getOperand(0)).getSizes());
    if (plan.ordered && !tensorType(walkedTensor(plan.ordered)).isEmpty())
      return Exprs(tensorType(walkedTensor(plan.ordered)).getSizes());
    // What only an empty output depends on is never computed.
    llvm::DenseSet<Value> needed;
    for (Value output : outputs)
      needed.insert(output);
    for (Operation *op : llvm::reverse(ops)) {
      if (tensorType(op->getResult(0)).isEmpty())
        needed.erase(op->getResult(0));
      if (needed.contains(op->getResult(0)))
        needed.insert_range(op->getOperands());
    }
    llvm::erase_if(reductions, [&](Operation *op) { return !needed.contains(op->getResult(0)); });
    if (!reductions.empty())
      return walkedSizes(reductions.front());
    auto *filled = llvm::find_if(plan.outputs, [](TensorType type) { return !type.isEmpty(); });
    return filled == plan.outputs.end() ? Exprs() : Exprs(filled->getSizes());
  }

  bool place(Operation *reduction, IndexSpace &space, Placements &placements) {
    Exprs sizes = walkedSizes(reduction);
    if (llvm::product_of(sizes, Expr(1)) != plan.count(plan.allAxes()))
      return false;
    int64_t last = int64_t(sizes.size()) - 1;
    ArrayRef<int64_t> dims = isReduction(reduction) ? reducedDims(reduction) : ArrayRef(last);
    NodeBuilder::Placement &placement = placements[reduction];
    placement.operandIndex = space.indexOf(plan.allAxes(), sizes);
    for (auto [dim, index] : llvm::enumerate(placement.operandIndex)) {
      if (llvm::is_contained(dims, int64_t(dim)))
        placement.position = placement.position * sizes[dim] + index;
      else
        placement.resultIndex.push_back(index);
    }
    placement.reduced = axesOf(placement.position);
    return placement.reduced != 0 && (placement.reduced & axesOf(placement.resultIndex)) == 0;
  }

  /// Settles `plan.reduced`, and finds the values that come after a cross reduction.
  bool classify(const Placements &placements, llvm::DenseSet<Value> &afterCross) {
    plan.reduced = 0;
    for (const auto &[op, placement] : placements)
      plan.reduced = std::max(plan.reduced, placement.reduced);
    for (Operation *op : ops) {
      bool follows =
          llvm::any_of(op->getOperands(), [&](Value value) { return afterCross.contains(value); });
      auto placed = placements.find(op);
      if (placed != placements.end()) {
        AxisSet reduced = placed->second.reduced;
        if (follows || (reduced != plan.reduced && reduced != plan.kept()))
          return false;
        follows = reduced != plan.reduced;
      }
      if (follows)
        afterCross.insert(op->getResult(0));
    }
    return true;
  }

  void placeOrdered(IndexSpace &space, Placements &placements) {
    TensorType type = tensorType(walkedTensor(plan.ordered));
    Exprs &index = placements[plan.ordered].operandIndex;
    plan.serial = 0;
    if (type.isEmpty())
      return;
    index = space.indexOf(plan.allAxes(), type.getSizes());
    for (int64_t dim : serialDims(plan.ordered))
      plan.serial |= axesOf(index[dim]);
  }

  /// A scatter stores only its updates, so all that it may give is its own operand, overwritten.
  bool buildScatter(prims::ScatterAtOp scatter, NodeBuilder &builder, const Exprs &index) {
    auto write = outputs.size() == 1 ? outputs[0].getDefiningOp<prims::CopyIntoOp>() : nullptr;
    if (!write || write.getSource() != scatter || write.getDestination() != scatter.getA())
      return false;
    if (scatter.getUpdates().getType().isEmpty())
      return true;
    Exprs place = builder.placeOf(scatter, scatter.getIndices(), scatter.getDims(), index);
    plan.stores.push_back({0, builder.element(scatter.getUpdates(), index),
                           linearize(place, write.getType().getStrides()), plan.allAxes(),
                           destinationOf(write)});
    return !builder.hasFailed();
  }

  bool build(IndexSpace &space) {
    plan.nodes.clear();
    plan.stores.clear();
    Placements placements;
    llvm::DenseSet<Value> afterCross;
    if (!llvm::all_of(reductions, [&](Operation *op) { return place(op, space, placements); }) ||
        !classify(placements, afterCross))
      return false;
    if (plan.ordered)
      placeOrdered(space, placements);

    NodeBuilder builder(plan, space, inputs, placements, kSpareNodes + kMaxNodesPerOp * ops.size());
    if (auto scatter = llvm::dyn_cast_if_present<prims::ScatterAtOp>(plan.ordered))
      return buildScatter(scatter, builder, placements[scatter].operandIndex);
    if (joined)
      return buildPieces(space, builder);
    for (auto [number, output, type] : llvm::enumerate(outputs, plan.outputs)) {
      if (type.isEmpty())
        continue;
      Expr count = type.getNumElements();
      AxisSet axes = afterCross.contains(output)           ? plan.reduced
                     : count == plan.count(plan.allAxes()) ? plan.allAxes()
                                                           : plan.kept();
      if (count != plan.count(axes))
        return false;
      Exprs index = space.indexOf(axes, type.getSizes());
      NodeId value = builder.element(output, index);
      if (builder.hasFailed() || (plan.nodes[value].axes & ~axes) != 0)
        return false;
      plan.stores.push_back({unsigned(number), value, linearize(index, type.getStrides()), axes,
                             destinationOf(output)});
    }
    return true;
  }

  ArrayRef<Operation *> ops;
  ValueRange inputs;
  ValueRange outputs;
  SmallVector<Operation *> reductions;
  prims::CatOp joined;
  Plan plan;
};

} // namespace

std::optional<Plan> analyze(ArrayRef<Operation *> ops, ValueRange inputs, ValueRange outputs,
                            const Hints &hints) {
  return Analysis(ops, inputs, outputs, hints).run();
}

FailureOr<Plan> analyzeFunction(Operation *op) {
  auto function = cast<mlir::FunctionOpInterface>(op);
  if (!function.getFunctionBody().hasOneBlock())
    return op->emitOpError() << "must have one block to become a kernel";
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes()))
    if (!isa<TensorType>(type) || !isMovableDType(cast<TensorType>(type).getDtype()))
      return op->emitOpError() << "cannot become a kernel that takes or gives " << type;
  mlir::Block &body = function.front();
  SmallVector<Operation *> ops;
  for (Operation &member : body.without_terminator()) {
    if (std::optional<std::string> reason = whyUnplannable(&member))
      return member.emitOpError() << "cannot be part of a kernel: " << *reason;
    ops.push_back(&member);
  }
  std::optional<Plan> plan =
      analyze(ops, body.getArguments(), body.getTerminator()->getOperands(), Hints(op));
  if (!plan)
    return op->emitOpError() << "holds ops that no single loop nest can compute";
  return std::move(*plan);
}

} // namespace thunder::kernel
