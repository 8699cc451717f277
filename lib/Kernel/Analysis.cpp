// Finds the loop nest of a region. Its axes start as the dimensions of the largest tensor that is
// reduced or stored, and every other such tensor is laid over them as a reshape.

#include "LoopOrder.h"
#include "NodeBuilder.h"
#include "Unroll.h"

#include "thunder/Dialect/Prims.h"
#include "thunder/Kernel/Accesses.h"
#include "thunder/Kernel/Patterns.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace thunder::kernel {
namespace {

using Placements = llvm::DenseMap<Operation *, NodeBuilder::Placement>;

constexpr size_t kMaxAxes = 62;
// An op gives a few nodes for each index it is read at. Far more means a blow-up from rereading.
constexpr size_t kMaxNodesPerOp = 16;
constexpr size_t kSpareNodes = 1024;
constexpr size_t kMaxPieces = 4;
constexpr int64_t kMaxPatch = 9;
// With fewer, the partial sums of each batch would outweigh its rows.
constexpr double kLeastRowsInBatch = 64;
// In the units of `primCost`.
constexpr unsigned kWorthSharing = 8;

class Analysis {
public:
  Analysis(ArrayRef<Operation *> ops, ValueRange inputs, ValueRange outputs, const Hints &hints)
      : ops(ops), inputs(inputs), outputs(outputs),
        reductions(llvm::filter_to_vector(ops, isTrueReduction)) {
    // The first reduction gives the loop nest its axes.
    if (auto *product = llvm::find_if(reductions, isNarrowProduct); product != reductions.end())
      std::iter_swap(reductions.begin(), product);
    plan.hints = hints;
    llvm::append_range(plan.inputs, llvm::map_range(inputs, tensorType));
    llvm::append_range(plan.outputs, llvm::map_range(outputs, tensorType));
  }

  std::optional<Plan> run() {
    if (!findOrdered() || !productsStandAlone() || !yieldsEveryWrite())
      return std::nullopt;
    joined = findSharingCat();
    patch = joined ? ArrayRef<int64_t>() : findPatch();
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
    if (hasNarrowProduct())
      return finishNarrowProduct();
    if (plan.attends())
      return storesOnlyResults() && writesSafely() ? std::optional(std::move(plan)) : std::nullopt;
    orderLoops(plan);
    if (!plan.crossReductions().empty() && plan.reduced != only(plan.extents.size() - 1))
      return std::nullopt;
    if (plan.multiplies() && (!llvm::has_single_bit(plan.reduced) || !storesOnlyResults()))
      return std::nullopt;
    return writesSafely() ? std::optional(std::move(plan)) : std::nullopt;
  }

private:
  bool storesOnlyResults() const {
    return llvm::all_of(plan.stores, [&](const Store &store) { return store.axes == plan.kept(); });
  }

  bool writesSafely() const {
    return llvm::all_of(plan.stores, [&](const Store &store) {
      return !store.destination || canStoreOver(plan, store, *store.destination);
    });
  }

  bool hasNarrowProduct() const {
    return !reductions.empty() && isNarrowProduct(reductions.front());
  }

  /// The axes of the first product's short dimension, or else of its long one.
  AxisSet productAxes(const Placements &placements, bool ofShort) const {
    Operation *product = reductions.front();
    ArrayRef<Expr> index = placements.at(product).operandIndex;
    int64_t dim = product->getAttrOfType<mlir::IntegerAttr>(kNarrowProductAttr).getInt();
    bool isFirst = (dim + 3 == int64_t(index.size())) == ofShort;
    return axesOf(index[index.size() - (isFirst ? 3 : 2)]);
  }

  std::optional<Plan> finishNarrowProduct() {
    if (!plan.crossReductions().empty() || !writesSafely())
      return std::nullopt;
    SmallVector<unsigned> axes = axesIn(narrowAxes);
    for (unsigned axis : llvm::reverse(axes))
      unrollKeptAxis(plan, axis, plan.extents[axis].constantTerm());
    orderLoops(plan);
    shareNarrowFactor(plan);
    return std::move(plan);
  }

  /// Whether there is at most one scan or scatter, and no reduction beside it.
  bool findOrdered() {
    auto found = llvm::filter_to_vector(ops, llvm::IsaPred<prims::ScanOp, prims::ScatterAtOp>);
    plan.ordered = found.empty() ? nullptr : found.front();
    return found.empty() || (found.size() == 1 && reductions.empty());
  }

  /// Matrix products share a kernel only with others of their sizes, and attention with none.
  bool productsStandAlone() const {
    // What attention skips would escape its checks.
    if (llvm::any_of(reductions, llvm::IsaPred<prims::AttentionOp>))
      return reductions.size() == 1 && llvm::none_of(ops, canFail);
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

  ArrayRef<int64_t> findPatch() const {
    for (Operation *op : ops) {
      auto marked = op->getAttrOfType<mlir::DenseI64ArrayAttr>(kPatchAttr);
      if (!marked || !reductions.empty() || plan.ordered || outputs.empty())
        continue;
      TensorType type = tensorType(op->getResult(0));
      int64_t pieces = 1;
      bool fits = marked.size() == type.getRank() && !type.isEmpty();
      for (auto [size, count] : llvm::zip(type.getSizes(), marked.asArrayRef())) {
        fits = fits && count > 0 && count <= kMaxPatch / pieces && size.divideExactly(count);
        pieces *= fits ? count : 1;
      }
      if (fits && llvm::all_of(outputs, [&](Value output) {
            return tensorType(output).getSizes() == type.getSizes() && !destinationOf(output);
          }))
        return marked.asArrayRef();
    }
    return {};
  }

  Exprs patchCounts() const {
    Exprs counts;
    for (auto [size, count] : llvm::zip(plan.outputs.front().getSizes(), patch))
      counts.push_back(*size.divideExactly(count));
    return counts;
  }

  bool buildPatch(IndexSpace &space, NodeBuilder &builder) {
    Exprs corner = space.indexOf(plan.allAxes(), patchCounts());
    for (int64_t piece : llvm::seq(llvm::product_of(patch, int64_t(1)))) {
      Exprs index = corner;
      for (auto [place, count] : llvm::zip(index, patch)) {
        place = place * count + piece % count;
        piece /= count;
      }
      for (auto [number, output, type] : llvm::enumerate(outputs, plan.outputs))
        plan.stores.push_back({unsigned(number), builder.element(output, index),
                               linearize(index, type.getStrides()), plan.allAxes()});
    }
    return !builder.hasFailed();
  }

  Exprs anchorSizes() {
    if (!patch.empty())
      return patchCounts();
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
    Expr count = llvm::product_of(sizes, Expr(1));
    AxisSet axes = plan.allAxes();
    // A norm of a product's narrow factor is repeated along the long dimension.
    if (count != plan.count(axes) && hasNarrowProduct() && reduction != reductions.front())
      axes &= ~productAxes(placements, false);
    if (count != plan.count(axes))
      return false;
    int64_t last = int64_t(sizes.size()) - 1;
    SmallVector<int64_t> dims = {last};
    if (isReduction(reduction))
      dims = llvm::to_vector(reducedDims(reduction));
    else if (isa<prims::AttentionOp>(reduction))
      dims.push_back(last - 1);
    NodeBuilder::Placement &placement = placements[reduction];
    placement.operandIndex = space.indexOf(axes, sizes);
    for (auto [dim, index] : llvm::enumerate(placement.operandIndex)) {
      if (llvm::is_contained(dims, int64_t(dim)))
        placement.position = placement.position * sizes[dim] + index;
      else
        placement.resultIndex.push_back(index);
    }
    placement.reduced = axesOf(placement.position);
    return placement.reduced != 0 && (placement.reduced & axesOf(placement.resultIndex)) == 0;
  }

  bool canCross(AxisSet axes) const {
    if ((axes & plan.reduced) != 0 || (crossed != 0 && axes != crossed))
      return false;
    return axes == plan.kept() || plan.hints(plan.count(axes)) >= kLeastRowsInBatch;
  }

  /// Settles `plan.reduced` and `crossed`, and finds the values that come after a cross reduction.
  bool classify(const Placements &placements, llvm::DenseSet<Value> &afterCross) {
    plan.reduced = 0;
    for (const auto &[op, placement] : placements)
      plan.reduced = std::max(plan.reduced, placement.reduced);
    crossed = 0;
    for (Operation *op : ops) {
      bool follows =
          llvm::any_of(op->getOperands(), [&](Value value) { return afterCross.contains(value); });
      auto placed = placements.find(op);
      if (placed != placements.end()) {
        AxisSet reduced = placed->second.reduced;
        if (follows || (reduced != plan.reduced && !canCross(reduced)))
          return false;
        follows = reduced != plan.reduced;
        crossed = follows ? reduced : crossed;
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

  /// Every output is a function of the scatter's result at the same place.
  bool buildRowSum(prims::ScatterAtOp scatter, NodeBuilder &builder,
                   NodeBuilder::Placement &placement) {
    // An update that is dropped is not computed, and its checks would not run.
    if (llvm::any_of(ops, canFail))
      return false;
    ArrayRef<Expr> sizes = scatter.getType().getSizes();
    Exprs &place = placement.resultIndex;
    place =
        builder.placeOf(scatter, scatter.getIndices(), scatter.getDims(), placement.operandIndex);
    if (sizes[0] == 1)
      place[0] = 0;
    builder.element(scatter, place);
    for (auto [number, output, type] : llvm::enumerate(outputs, plan.outputs)) {
      if (type.getSizes() != sizes)
        return false;
      plan.stores.push_back({unsigned(number), builder.element(output, place),
                             linearize(place, type.getStrides()), plan.allAxes(),
                             destinationOf(output)});
    }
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
    if (hasNarrowProduct()) {
      narrowAxes = productAxes(placements, true);
      if (!plan.count(narrowAxes).isConstant())
        return false;
    }

    size_t count = ops.size();
    for (Operation *op : reductions)
      op->walk([&](Operation *inner) { count += inner == op ? 0 : 1; });
    NodeBuilder builder(plan, space, inputs, placements, kSpareNodes + kMaxNodesPerOp * count);
    if (auto scatter = llvm::dyn_cast_if_present<prims::ScatterAtOp>(plan.ordered))
      return isRowSum(scatter) ? buildRowSum(scatter, builder, placements[scatter])
                               : buildScatter(scatter, builder, placements[scatter].operandIndex);
    if (joined)
      return buildPieces(space, builder);
    if (!patch.empty())
      return buildPatch(space, builder);
    for (auto [number, output, type] : llvm::enumerate(outputs, plan.outputs)) {
      if (type.isEmpty())
        continue;
      Expr count = type.getNumElements();
      AxisSet axes = afterCross.contains(output)           ? plan.allAxes() & ~crossed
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
  ArrayRef<int64_t> patch;
  /// What the cross reductions reduce.
  AxisSet crossed = 0;
  AxisSet narrowAxes = 0;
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
  if (!plan && op->hasAttr(kKernelAttr) && !op->hasAttr(kScheduleAttr))
    return op->emitOpError()
           << "is a bundle of kernels, and has no plan; compile with bundle=false";
  if (!plan)
    return op->emitOpError() << "holds ops that no single loop nest can compute";
  return std::move(*plan);
}

} // namespace thunder::kernel
