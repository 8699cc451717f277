#include "Writes.h"

#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Dialect/Views.h"
#include "thunder/Kernel/Patterns.h"

#include "llvm/ADT/StringSwitch.h"

namespace thunder {
namespace {

using prims::CopyIntoOp;

/// The operator that does in place what a call does to a copy of its first operand; or nothing.
StringRef inPlaceTarget(Operation *op) {
  auto call = llvm::dyn_cast_if_present<TorchCallOp>(op);
  if (!call || claimantOf(call) != kTorchExecutor || call.getInputs().empty())
    return {};
  return llvm::StringSwitch<StringRef>(call.getTarget())
      .Case("aten::index_copy", "aten::index_copy_")
      .Case("aten::index_put", "aten::index_put_")
      .Case("aten::index_add", "aten::index_add_")
      .Case("aten::scatter.src", "aten::scatter_.src")
      .Case("aten::scatter_add", "aten::scatter_add_")
      .Default({});
}

bool isPartialUpdate(Operation *op) {
  return llvm::isa_and_present<prims::UpdateSliceOp, prims::ScatterAtOp>(op) ||
         !inPlaceTarget(op).empty();
}

bool isSamePlace(Value a, Value b) {
  std::optional<StridedView> first = resolveView(a);
  std::optional<StridedView> second = resolveView(b);
  if (!first || !second || first->base != second->base || first->offset != second->offset ||
      tensorType(a).getSizes() != tensorType(b).getSizes())
    return false;
  for (auto [size, one, other] :
       llvm::zip(tensorType(a).getSizes(), first->strides, second->strides))
    if (size != 1 && one != other)
      return false;
  return true;
}

/// Gives a new view of `write`'s destination its real strides.
Value asAlias(Operation *view, CopyIntoOp write) {
  claim(view, claimantOf(write));
  Value result = view->getResult(0);
  TensorType type = tensorType(result);
  result.setType(TensorType::get(type.getSizes(), type.getDtype(), type.getDevice(),
                                 resolveView(result)->strides));
  return result;
}

CopyIntoOp createWrite(OpBuilder &builder, Value source, Value destination, CopyIntoOp model) {
  auto write =
      CopyIntoOp::create(builder, model.getLoc(), destination.getType(), source, destination);
  claim(write, claimantOf(model));
  return write;
}

void eraseIfUnused(Operation *op) {
  while (isView(op) && op->use_empty()) {
    Operation *next = op->getOperand(0).getDefiningOp();
    op->erase();
    op = next;
  }
}

/// copy_(unsqueeze(x), d) -> copy_(x, squeeze(d)), as an update of one index leaves it.
void dropUnitDims(CopyIntoOp write) {
  auto unsqueeze = write.getSource().getDefiningOp<prims::BroadcastInDimOp>();
  if (!unsqueeze || !isPartialUpdate(unsqueeze.getA().getDefiningOp()) ||
      unsqueeze.getA().getType().getNumElements() != write.getType().getNumElements())
    return;
  OpBuilder builder(write);
  Value destination =
      asAlias(prims::ReshapeOp::create(builder, write.getLoc(), unsqueeze.getA().getType(),
                                       write.getDestination()),
              write);
  write->setOperands({unsqueeze.getA(), destination});
  write.getResult().setType(tensorType(destination));
  eraseIfUnused(unsqueeze);
}

/// Whether `update` can change its first operand at once, ahead of `write`.
bool canUpdateInPlace(Operation *update, CopyIntoOp write) {
  Value whole = update->getOperand(0);
  Value result = update->getResult(0);
  if (isUsedBetween(whole, update, write) || mayAlias(whole, write.getSource()) ||
      isStorageObserved(result))
    return false;
  if (!inPlaceTarget(update).empty() &&
      llvm::any_of(update->getOperands().drop_front(), [&](Value v) { return mayAlias(v, whole); }))
    return false;
  // Calls and views rely on the strides of what they read.
  return llvm::all_of(usesOfMemory(result), [&](mlir::OpOperand *use) {
    Operation *user = use->getOwner();
    return !write->isBeforeInBlock(user) &&
           (whole.getType() == result.getType() || (isPrim(user) && !isView(user)));
  });
}

void narrow(CopyIntoOp write);

void updateInPlace(Operation *update, CopyIntoOp model) {
  Value whole = update->getOperand(0);
  update->getResult(0).replaceAllUsesWith(whole);
  OpBuilder builder(update->getContext());
  builder.setInsertionPointAfter(update);
  if (auto slice = dyn_cast<prims::UpdateSliceOp>(update)) {
    Value window =
        asAlias(prims::SliceOp::create(builder, slice.getLoc(), slice.getUpdate().getType(), whole,
                                       slice.getStarts(), slice.getSteps()),
                model);
    CopyIntoOp write = createWrite(builder, slice.getUpdate(), window, model);
    slice.erase();
    narrow(write);
  } else if (auto call = dyn_cast<TorchCallOp>(update)) {
    call.setTarget(inPlaceTarget(call));
    call.setEffect(Effect::Mutates);
    call.setAliases(true);
    call->getResult(0).setType(whole.getType());
  } else {
    createWrite(builder, update->getResult(0), whole, model);
  }
}

void narrow(CopyIntoOp write) {
  dropUnitDims(write);
  SmallVector<Operation *> updates;
  Value origin = write.getSource();
  for (; isPartialUpdate(origin.getDefiningOp()); origin = updates.back()->getOperand(0))
    updates.push_back(origin.getDefiningOp());
  if (!isSamePlace(origin, write.getDestination()))
    return;
  for (Operation *update : llvm::reverse(updates)) {
    if (!canUpdateInPlace(update, write))
      return;
    updateInPlace(update, write);
  }
  Operation *source = write.getSource().getDefiningOp();
  Operation *destination = write.getDestination().getDefiningOp();
  write.erase();
  eraseIfUnused(source == destination ? nullptr : destination);
  eraseIfUnused(source);
}

bool isWrittenBackAtOnce(prims::ScatterAtOp scatter) {
  auto write = dyn_cast<CopyIntoOp>(scatter->getNextNode());
  return write && scatter->hasOneUse() && write.getSource() == scatter &&
         write.getDestination() == scatter.getA();
}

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

bool isFusers(Operation *op) {
  std::shared_ptr<const Executor> owner = findExecutor(claimantOf(op));
  return owner && owner->asFuser();
}

} // namespace

bool isUsedBetween(Value value, Operation *first, Operation *last) {
  return llvm::any_of(usesOfMemory(value), [&](mlir::OpOperand *use) {
    Operation *user = first->getBlock()->findAncestorOpInBlock(*use->getOwner());
    return !user || (!isView(user) && first->isBeforeInBlock(user) && user->isBeforeInBlock(last));
  });
}

void narrowWrites(mlir::Block &graph) {
  auto writes = llvm::filter_to_vector(graph.getOps<CopyIntoOp>(), isFusers);
  for (CopyIntoOp write : writes)
    write.replaceAllUsesWith(write.getDestination());
  for (CopyIntoOp write : writes)
    narrow(write);
  for (CopyIntoOp write : llvm::filter_to_vector(graph.getOps<CopyIntoOp>(), isFusers))
    if (!write.getSource().getDefiningOp<prims::ScatterAtOp>())
      bringStepsTogether(write);

  for (Operation &op : graph) {
    auto scatter = dyn_cast<prims::ScatterAtOp>(op);
    // A kernel can write what it computes, but not a view of that.
    bool writesView = isa<CopyIntoOp>(op) && isView(op.getOperand(0).getDefiningOp());
    if (!(writesView || (scatter && !isWrittenBackAtOnce(scatter))) || !isFusers(&op))
      continue;
    OpBuilder builder(&op);
    if (kernel::isRowSum(&op) && abilitiesOf(*findExecutor(claimantOf(&op))).sumsRows) {
      // Zeros that nothing else uses stay within the kernel.
      Operation *zeros = builder.clone(*op.getOperand(0).getDefiningOp());
      claim(zeros, claimantOf(&op));
      op.setOperand(0, zeros->getResult(0));
      continue;
    }
    TensorType type = tensorType(op.getResult(0));
    auto copy = prims::CloneOp::create(
        builder, op.getLoc(), scatter ? type : type.withSizes(type.getSizes()), op.getOperand(0));
    claim(copy, claimantOf(&op));
    op.setOperand(0, copy);
  }
}

} // namespace thunder
