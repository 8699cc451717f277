// The choice of roots as it stands in the IR between two passes, where somebody may edit it.

#include "FusionRoots.h"
#include "Transforms/Writes/Writes.h"

#include "thunder/Dialect/Views.h"
#include "thunder/Kernel/Patterns.h"

namespace thunder {
namespace {

constexpr llvm::StringLiteral kStorageAttr = "thunder.storage";
constexpr llvm::StringLiteral kRootMark = "root";
constexpr llvm::StringLiteral kKeptMark = "kept";
constexpr llvm::StringLiteral kAliasMark = "alias";

void setMark(Operation *op, StringRef mark) {
  op->setAttr(kStorageAttr, mlir::StringAttr::get(op->getContext(), mark));
}

mlir::InFlightDiagnostic reportMissingMark(Operation *op, StringRef reason) {
  return op->emitOpError() << "needs a " << kStorageAttr << ", since " << reason
                           << "; thunder-choose-roots sets it";
}

/// The kernel of a scatter changes its first operand.
bool mayChangeItsOperand(prims::ScatterAtOp scatter) {
  return kernel::isRowSum(scatter) || isWrittenBackAtOnce(scatter) ||
         (scatter.getA().getDefiningOp<prims::CloneOp>() && scatter.getA().hasOneUse());
}

} // namespace

void FusionRoots::mark() const {
  for (Operation *op : aliases)
    setMark(op, kAliasMark);
  for (Operation *op : roots)
    setMark(op, mustBeStored(op) ? kKeptMark : kRootMark);
}

void FusionRoots::dropMarks(mlir::Block &graph) {
  for (Operation &op : graph)
    if (op.getDiscardableAttr(kStorageAttr))
      op.removeDiscardableAttr(kStorageAttr);
}

LogicalResult FusionRoots::readMark(Operation *op) {
  Attribute given = op->getDiscardableAttr(kStorageAttr);
  if (!given)
    return success();
  auto mark = dyn_cast<mlir::StringAttr>(given);
  if (!mark || !llvm::is_contained({kRootMark, kKeptMark, kAliasMark}, mark.getValue()))
    return op->emitOpError() << R"(needs "root", "kept" or "alias" for )" << kStorageAttr
                             << ", not " << given;
  if (mark == kAliasMark) {
    std::optional<StridedView> place = isView(op) ? resolveView(op->getResult(0)) : std::nullopt;
    if (!place)
      return op->emitOpError() << "is marked as an alias, but is no view that strides can express";
    aliases.insert(op);
    return success();
  }
  if (!fuserOf(op) || isView(op))
    return op->emitOpError() << "is marked as a root, but is a view or no fuser's prim";
  roots.insert(op);
  if (mark == kKeptMark)
    checked.insert(op);
  return success();
}

LogicalResult FusionRoots::checkMark(Operation *op) const {
  if (auto scatter = dyn_cast<prims::ScatterAtOp>(op); scatter && !mayChangeItsOperand(scatter))
    return op->emitOpError() << "has no copy to work on; thunder-copy-for-writes makes one";
  if (isRoot(op) || isAlias(op))
    return success();
  if (isa<prims::ScanOp, prims::ScatterAtOp, prims::MatmulOp, prims::AttentionOp>(op))
    return reportMissingMark(op, "no other prim's kernel can compute it");
  if (llvm::any_of(op->getUses(), [&](mlir::OpOperand &use) {
        return needsMemory(use) || isAlias(use.getOwner());
      }))
    return reportMissingMark(op, "a user reads it from memory");
  return success();
}

std::optional<FusionRoots> FusionRoots::takeMarks(mlir::Block &graph) {
  FusionRoots marked(graph);
  for (Operation &op : graph)
    if (failed(marked.readMark(&op)))
      return std::nullopt;
  for (Operation &op : graph)
    if (marked.fuserOf(&op) && failed(marked.checkMark(&op)))
      return std::nullopt;
  for (Operation *op : marked.readAfterWrites(graph))
    if (!marked.isRoot(op)) {
      reportMissingMark(op, "it is read after a write");
      return std::nullopt;
    }
  dropMarks(graph);
  return marked;
}

} // namespace thunder
