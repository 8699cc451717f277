#include "FusionRoots.h"

#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Dialect/Views.h"
#include "thunder/Kernel/Patterns.h"

#include "llvm/ADT/SetVector.h"

namespace thunder {
namespace {

/// Besides strided views, a product reads what joins the dimensions of one: a convolution's
/// windows, or a weight in panels.
bool canMultiplyInPlace(mlir::OpOperand &use) {
  if (resolveView(use.get()))
    return true;
  Operation *view = use.get().getDefiningOp();
  while (llvm::isa_and_present<prims::BroadcastInDimOp, prims::SliceOp>(view))
    view = view->getOperand(0).getDefiningOp();
  auto joined = llvm::dyn_cast_if_present<prims::ReshapeOp>(view);
  if (!joined || !resolveView(joined.getA()))
    return false;
  Exprs boundaries = contiguousStrides(joined.getA().getType().getSizes());
  boundaries.push_back(joined.getType().getNumElements());
  return llvm::all_of(contiguousStrides(joined.getType().getSizes()),
                      [&](const Expr &stride) { return llvm::is_contained(boundaries, stride); });
}

bool scattersInPlace(Operation *op) { return isa<prims::ScatterAtOp>(op) && !kernel::isRowSum(op); }

} // namespace

Operation *viewed(Operation *op) {
  while (isView(op))
    op = op->getOperand(0).getDefiningOp();
  return op;
}

FusionRoots::FusionRoots(mlir::Block &graph) {
  for (Operation &op : graph) {
    bool isPure = isPrim(&op) && !effectOf(&op);
    std::shared_ptr<const Executor> owner = isPure ? findExecutor(claimantOf(&op)) : nullptr;
    if (!owner || !owner->asFuser())
      continue;
    fusers[&op] = owner->asFuser();
    if (!llvm::is_contained(executors, owner))
      executors.push_back(owner);
  }
}

bool FusionRoots::isInlined(Value operand, Operation *user) const {
  Operation *producer = operand.getDefiningOp();
  bool isDestination = scattersInPlace(user) && operand == user->getOperand(0);
  return fuserOf(producer) == fuserOf(user) && !isRoot(producer) && !isDestination;
}

bool FusionRoots::needsMemory(mlir::OpOperand &use) const {
  return fuserOf(use.getOwner()) != fuserOf(use.get().getDefiningOp()) ||
         (isa<prims::MatmulOp>(use.getOwner()) && !canMultiplyInPlace(use)) ||
         (scattersInPlace(use.getOwner()) && use.getOperandNumber() == 0);
}

SmallVector<Operation *> FusionRoots::readAfterWrites(mlir::Block &graph) const {
  SmallVector<Operation *> found;
  llvm::DenseSet<Operation *> sinceWrite;
  llvm::DenseSet<Operation *> readNoMemory;
  for (Operation &op : graph) {
    if (effectOf(&op) == Effect::Mutates)
      sinceWrite = {};
    if (!fuserOf(&op) || isView(&op))
      continue;
    for (Value operand : op.getOperands())
      if (Operation *source = viewed(operand.getDefiningOp());
          fuserOf(source) && !readNoMemory.contains(source) && !sinceWrite.contains(source))
        found.push_back(source);
    sinceWrite.insert(&op);
    if (llvm::all_of(op.getOperands(), [&](Value operand) {
          return isElementwise(&op) && readNoMemory.contains(viewed(operand.getDefiningOp())) &&
                 !mayBeOverwritten(operand);
        }))
      readNoMemory.insert(&op);
  }
  return found;
}

SmallVector<Operation *> FusionRoots::coneOf(Operation *root) const {
  llvm::SetVector<Operation *, SmallVector<Operation *>> cone;
  cone.insert(root);
  for (size_t next = 0; next < cone.size(); ++next)
    for (Value operand : cone[next]->getOperands())
      if (isInlined(operand, root))
        cone.insert(operand.getDefiningOp());
  return cone.takeVector();
}

} // namespace thunder
