#include "FusionStep.h"
#include "RootChooser.h"
#include "Steps.h"

#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Dialect/Views.h"
#include "thunder/Kernel/Patterns.h"

#include "llvm/ADT/SetVector.h"

namespace thunder {

#define GEN_PASS_DEF_CHOOSEROOTSPASS
#include "thunder/Transforms/Fusion.h.inc"

namespace {

// About what storing a value and loading it again costs, in the units of `primCost`.
constexpr unsigned kCheapCost = 8;
// The same for a value that is broadcast, and so would be recomputed for each repeat.
constexpr unsigned kCheapBroadcastCost = 2;
// Counts an op once for each way it is reached, which bounds a kernel's code and every recursion.
constexpr unsigned kMaxConeSize = 96;
// More slices than the gates of a cell or the modulations of a block: those of a loop's steps.
constexpr size_t kManySteps = 12;

} // namespace

RootChooser::RootChooser(mlir::Block &graph, const kernel::Hints &hints)
    : FusionRoots(graph), hints(hints) {
  do
    decide(graph);
  while (dropCostlyNorms(graph));
  storeWhatStepsSlice(graph);
}

/// Kernels that compute their own slice of a value hold its offset, and so cannot share their code.
void RootChooser::storeWhatStepsSlice(mlir::Block &graph) {
  struct Readers {
    llvm::DenseSet<Operation *> kernels;
    llvm::DenseSet<Operation *> slices;
  };
  llvm::DenseMap<Operation *, Readers> bySource;
  for (Operation &root : graph) {
    if (!isRoot(&root))
      continue;
    for (Operation *op : coneOf(&root))
      if (Operation *source = isa<prims::SliceOp>(op) ? viewed(op) : nullptr;
          fuserOf(source) && !isRoot(source) && !withinProducts.contains(source)) {
        bySource[source].kernels.insert(&root);
        bySource[source].slices.insert(op);
      }
  }
  for (const auto &[source, readers] : bySource)
    if (std::min(readers.kernels.size(), readers.slices.size()) >= kManySteps)
      roots.insert(source);
}

void RootChooser::decide(mlir::Block &graph) {
  roots = aliases = fallible = checked = withinProducts = epilogues = {};
  cones.clear();
  findProductFactors(graph);
  for (Operation &op : graph)
    if (fuserOf(&op))
      requireInMemory(&op);
  roots.insert_range(readAfterWrites(graph));
  for (Operation &op : graph)
    if (fuserOf(&op))
      limitRecomputation(&op);
}

void RootChooser::requireInMemory(Operation *op) {
  Value result = op->getResult(0);
  auto isOutside = [&](mlir::OpOperand &use) { return needsMemory(use); };
  if ((isReduction(op) && !withinProducts.contains(op)) ||
      isa<prims::ScanOp, prims::ScatterAtOp, prims::MatmulOp, prims::AttentionOp>(op))
    roots.insert(op);
  // A product reads each element of its operands many times.
  if (isa<prims::MatmulOp, prims::AttentionOp>(op))
    for (Value operand : op->getOperands())
      if (Operation *source = viewed(operand.getDefiningOp()); fuserOf(source))
        roots.insert(source);
  auto isEpilogue = [&](Value value) { return epilogues.contains(viewed(value.getDefiningOp())); };
  if (isa<prims::MatmulOp>(op) ||
      (isElementwise(op) && llvm::any_of(op->getOperands(), isEpilogue)))
    epilogues.insert(op);
  // A product's kernel cannot go on to the windows of its result, so its epilogue ends before them.
  if (isa<prims::PadOp, prims::StridedViewOp>(op) && isEpilogue(op->getOperand(0))) {
    Operation *last = viewed(op->getOperand(0).getDefiningOp());
    bool widens = isa<prims::ConvertOp>(last) && isHalf(tensorType(last->getOperand(0)).getDtype());
    roots.insert(widens ? viewed(last->getOperand(0).getDefiningOp()) : last);
  }
  if (llvm::none_of(result.getUses(), isOutside))
    return;
  if (!isView(op)) {
    roots.insert(op);
    return;
  }
  std::optional<StridedView> place = resolveView(result);
  if (place && tensorType(result).hasStrides(place->strides)) {
    for (; isView(op); op = op->getOperand(0).getDefiningOp())
      aliases.insert(op);
    if (fuserOf(op))
      roots.insert(op);
    return;
  }
  OpBuilder builder(op->getContext());
  builder.setInsertionPointAfter(op);
  auto copy = prims::CloneOp::create(builder, op->getLoc(), result.getType(), result);
  claim(copy, claimantOf(op));
  const Fuser *fuser = fuserOf(op);
  fusers[copy] = fuser;
  result.replaceUsesWithIf(copy, isOutside);
}

RootChooser::Cone RootChooser::gatherCone(Operation *op) const {
  Cone cone{.size = 1};
  if (isElementwise(op))
    cone.cost = kernel::primCost(op);
  else if (isa<prims::CatOp, prims::PadOp, prims::UpdateSliceOp, prims::IndexOp>(op))
    cone.cost = kCheapCost + 1;
  llvm::SmallSetVector<Value, 4> reads;
  for (Value operand : llvm::SmallSetVector<Value, 4>(llvm::from_range, op->getOperands())) {
    if (!isInlined(operand, op)) {
      reads.insert(operand);
      continue;
    }
    const Cone &inner = cones.at(operand.getDefiningOp());
    unsigned times = isElementwise(op) ? 1 : llvm::count(op->getOperands(), operand);
    cone.cost += inner.cost * times;
    cone.size += inner.size * times;
    reads.insert_range(inner.reads);
    cone.symbols.insert(inner.symbols.begin(), inner.symbols.end());
  }
  cone.reads = reads.takeVector();
  if (abilitiesOf(*fuserOf(op)).maxArguments != SIZE_MAX)
    kernel::collectSymbols(op, cone.symbols);
  return cone;
}

RootChooser::Cone RootChooser::coneOfLoad(Operation *view, Operation *source) const {
  Cone cone{.size = 1, .reads = {source->getResult(0)}};
  if (abilitiesOf(*fuserOf(source)).maxArguments != SIZE_MAX)
    for (; view != source; view = view->getOperand(0).getDefiningOp())
      kernel::collectSymbols(view, cone.symbols);
  return cone;
}

bool RootChooser::isCheapToRepeat(Operation *op, const Cone &cone) const {
  double own = hints.bytes(tensorType(op->getResult(0)));
  double read = 0;
  for (Value value : cone.reads)
    read += std::min(hints.bytes(tensorType(value)), 2 * own);
  return cone.cost <= kCheapCost && read <= 1.5 * own;
}

void RootChooser::limitRecomputation(Operation *op) {
  // Decides about the source of `operand`, which lies behind any views.
  auto store = [&](Value operand) {
    Operation *source = viewed(operand.getDefiningOp());
    if (!isInlined(operand, op) || fuserOf(source) != fuserOf(op))
      return;
    roots.insert(source);
    for (Operation *view = operand.getDefiningOp(); view != source;
         view = view->getOperand(0).getDefiningOp())
      cones[view] = coneOfLoad(view, source);
  };

  Operation *producer = op->getNumOperands() > 0 ? op->getOperand(0).getDefiningOp() : nullptr;
  if (fuserOf(producer) == fuserOf(op)) {
    Value first = op->getOperand(0);
    bool repeats = isa<prims::BroadcastInDimOp, prims::StridedViewOp, prims::IndexOp>(op) &&
                   hints(tensorType(op->getResult(0)).getNumElements()) >
                       hints(tensorType(first).getNumElements());
    if (withinProducts.contains(op))
      repeats &= !withinProducts.contains(producer) &&
                 hints(tensorType(op->getResult(0)).getNumElements()) >
                     kernel::kMostNarrowRows * hints(tensorType(first).getNumElements());
    // Eager would raise for a bad element even if nothing reads it.
    bool skipsChecks = isa<prims::SliceOp, prims::StridedViewOp, prims::IndexOp, prims::PadOp,
                           prims::UpdateSliceOp>(op) &&
                       fallible.contains(producer);
    if (skipsChecks)
      checked.insert(viewed(producer));
    if (skipsChecks || (repeats && cones.at(producer).cost > kCheapBroadcastCost))
      store(first);
  }
  // A scatter stores nothing that a failed check made up, and reads nothing that it overwrites.
  if (isa<prims::ScatterAtOp>(op))
    for (Value operand : op->getOperands().drop_front())
      if (isInlined(operand, op) &&
          (fallible.contains(operand.getDefiningOp()) ||
           llvm::any_of(cones.at(operand.getDefiningOp()).reads,
                        [&](Value read) { return mayAlias(read, op->getOperand(0)); })))
        store(operand);
  if (kernel::canFail(op) || llvm::any_of(op->getOperands(), [&](Value operand) {
        Operation *source = operand.getDefiningOp();
        return fallible.contains(source) && !checked.contains(viewed(source)) &&
               !isReduction(source) &&
               !isa<prims::ScatterAtOp, prims::MatmulOp, prims::AttentionOp>(source);
      }))
    fallible.insert(op);

  Cone cone = gatherCone(op);
  if (cone.size > kMaxConeSize) {
    for (Value operand : op->getOperands()) {
      if (!isInlined(operand, op))
        continue;
      // Copies and views cost nothing, but a chain of them must end somewhere too.
      Cone &inner = cones.at(operand.getDefiningOp());
      if (inner.cost == 0 && inner.size <= kMaxConeSize)
        continue;
      // However many views lie on a tensor in memory, they make one load.
      inner.size = 1;
      store(operand);
    }
    cone = gatherCone(op);
  }
  // Room is left for a result, and for a destination that it may be written to as well.
  constexpr size_t kResultArguments = 3;
  if (cone.reads.size() + cone.symbols.size() + kResultArguments >
      abilitiesOf(*fuserOf(op)).maxArguments) {
    llvm::for_each(op->getOperands(), store);
    cone = gatherCone(op);
  }

  bool isShared =
      !op->use_empty() && !llvm::all_equal(op->getUsers()) && !withinProducts.contains(op);
  if (isShared && !isCheapToRepeat(op, cone)) {
    Operation *source = viewed(op);
    if (fuserOf(source) == fuserOf(op)) {
      roots.insert(source);
      cone = coneOfLoad(op, source);
    }
  }
  cones[op] = cone;
}

FusionRoots chooseRoots(mlir::Block &graph, const kernel::Hints &hints) {
  FusionRoots::dropMarks(graph);
  return RootChooser(graph, hints).takeChoice();
}

namespace {

struct ChooseRoots : FusionStep<impl::ChooseRootsPassBase<ChooseRoots>> {
  void runOnGraph(mlir::Block &graph) override {
    chooseRoots(graph, kernel::Hints(getOperation())).mark();
  }
};

} // namespace
} // namespace thunder
