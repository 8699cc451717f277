#include "InPlace.h"
#include "Transforms/Fusion/FusionStep.h"
#include "Writes.h"

#include "thunder/Dialect/Aliases.h"

namespace thunder {

#define GEN_PASS_DEF_ORDERUPDATESPASS
#include "thunder/Transforms/Fusion.h.inc"

namespace {

using prims::CopyIntoOp;

/// An optimizer applies each operator to all parameters before the next, which puts one parameter's
/// steps too far apart to merge. So the prims that precede `write` are put in depth-first order.
void bringStepsTogether(CopyIntoOp write) {
  constexpr size_t kLongRun = 256;
  SmallVector<Operation *> run;
  for (Operation *op = write->getPrevNode(); isPrim(op) && !effectOf(op); op = op->getPrevNode())
    run.push_back(op);
  if (run.size() < kLongRun)
    return;
  llvm::DenseSet<Operation *> waiting(run.begin(), run.end());
  auto isWaiting = [&](Operation *op) { return waiting.contains(op); };
  llvm::erase_if(run, [&](Operation *op) { return llvm::any_of(op->getUsers(), isWaiting); });
  while (!run.empty()) {
    auto producers = llvm::map_range(run.back()->getOperands(),
                                     [](Value operand) { return operand.getDefiningOp(); });
    if (auto next = llvm::find_if(producers, isWaiting); next != producers.end()) {
      run.push_back(*next);
    } else {
      waiting.erase(run.back());
      run.pop_back_val()->moveBefore(write);
    }
  }
}

/// A decoder rotates its query, writes to its caches and then attends. No kernel reaches across a
/// write, so what only the query needs is moved past it.
void moveQueryPastWrites(prims::AttentionOp attention, Operation *lastWrite) {
  SmallVector<mlir::OpOperand *> pending = {&attention.getQueryMutable()};
  while (!pending.empty()) {
    mlir::OpOperand *use = pending.pop_back_val();
    Operation *op = use->get().getDefiningOp();
    if (!op || !(isElementwise(op) || isView(op) || isa<prims::CatOp>(op)) || !op->hasOneUse() ||
        claimantOf(op) != claimantOf(attention) || mayBeOverwritten(use->get()) ||
        llvm::any_of(op->getOperands(), mayBeOverwritten))
      continue;
    if (op->isBeforeInBlock(lastWrite))
      op->moveAfter(lastWrite);
    llvm::append_range(pending, llvm::make_pointer_range(op->getOpOperands()));
  }
}

} // namespace

void orderUpdates(mlir::Block &graph) {
  Operation *lastWrite = nullptr;
  for (Operation &op : graph)
    if (isa<CopyIntoOp>(op))
      lastWrite = &op;
    else if (auto attention = dyn_cast<prims::AttentionOp>(op); attention && lastWrite)
      moveQueryPastWrites(attention, lastWrite);
  for (CopyIntoOp write : llvm::filter_to_vector(graph.getOps<CopyIntoOp>(), isFusers))
    if (!write.getSource().getDefiningOp<prims::ScatterAtOp>())
      bringStepsTogether(write);
}

namespace {

struct OrderUpdates : FusionStep<impl::OrderUpdatesPassBase<OrderUpdates>> {
  void runOnGraph(mlir::Block &graph) override { orderUpdates(graph); }
};

} // namespace
} // namespace thunder
