#include "DeclaredExecutor.h"
#include "Decomposition.h"
#include "Transforms/Partition/Regions.h"

#include "thunder/Dialect/ControlOps.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Executors/Executor.h"
#include "thunder/Transforms/Passes.h"

#include "llvm/ADT/StringExtras.h"

namespace thunder {

#define GEN_PASS_DEF_CLAIMPASS
#include "thunder/Transforms/Passes.h.inc"

namespace {

using Executors = SmallVector<std::shared_ptr<const Executor>>;

std::optional<std::string> primRefusal(const Executor &fuser, Operation *op) {
  if (isa<prims::AttentionOp>(op) && !abilitiesOf(fuser).attends)
    return fuser.name().str() + " has no kernel for attention";
  return fuser.refuse(op);
}

std::optional<std::string> fuserRefusal(const Executor &fuser, Operation *op,
                                        const StorageFacts &facts) {
  auto call = dyn_cast<Call>(op);
  if (!call)
    return primRefusal(fuser, op);
  if (call.getEffect() == Effect::Mutates && call.getTarget() != "aten::copy_")
    return "it writes to an operand";
  if (call.getEffect() == Effect::Binds)
    return "a size of its result is known only once it has run";
  if (call.getEffect() == Effect::Ordered)
    return "it has a side effect";
  Decomposition decomposition(call, fuser.name(), facts);
  if (failed(decomposition.results))
    return decomposition.whyNot;
  // A fuser finds its processor in the attributes of the module around an op.
  mlir::OwningOpRef<mlir::ModuleOp> standIn = mlir::ModuleOp::create(op->getLoc());
  if (auto module = op->getParentOfType<mlir::ModuleOp>())
    standIn.get()->setDiscardableAttrs(module->getDiscardableAttrDictionary());
  mlir::Block &parts = *standIn->getBody();
  parts.getOperations().splice(parts.end(), decomposition.ops.getOperations());
  for (Operation &part : parts)
    if (isPrim(&part))
      if (std::optional<std::string> reason = primRefusal(fuser, &part))
        return reason;
  return std::nullopt;
}

LogicalResult claimOp(Operation *op, ArrayRef<Executors::value_type> executors,
                      const StorageFacts &facts) {
  // The executors are asked about the ops of its subgraphs instead.
  if (isControl(op)) {
    claim(op, kPythonExecutor);
    return success();
  }
  SmallVector<std::string> fuserReasons;
  for (const auto &executor : executors) {
    bool isFuser = executor->asFuser() != nullptr;
    std::optional<std::string> reason =
        isFuser ? fuserRefusal(*executor, op, facts) : executor->refuse(op);
    if (reason) {
      if (isFuser && !llvm::is_contained(fuserReasons, *reason))
        fuserReasons.push_back(*reason);
      continue;
    }
    std::string whyUnfused;
    if (executor->name() == kTorchExecutor || executor->name() == kPythonExecutor)
      whyUnfused = fuserReasons.empty() ? "no fuser was asked" : llvm::join(fuserReasons, "; ");
    claim(op, executor->name(), whyUnfused);
    // The host has its own copy of a callback's functions.
    if (!isFuser && isa<CallbackOp>(op))
      for (mlir::Region &function : op->getRegions())
        function.getBlocks().clear();
    return success();
  }
  mlir::InFlightDiagnostic error = op->emitOpError() << "is accepted by no executor";
  if (!fuserReasons.empty())
    error << ": " << llvm::join(fuserReasons, "; ");
  return error;
}

LogicalResult claimUnclaimed(mlir::func::FuncOp graph, ArrayRef<Executors::value_type> executors) {
  StorageFacts facts(graph);
  for (Operation &op : graph.getOps()) {
    bool isUnclaimed = (isPrim(&op) || isa<Call>(op)) && claimantOf(&op).empty();
    if (isUnclaimed && failed(claimOp(&op, executors, facts)))
      return failure();
  }
  return success();
}

/// Takes back the runs that lack an op which their executor requires. Says if there were any.
bool releaseUnwantedRuns(mlir::func::FuncOp graph, StringRef name) {
  std::shared_ptr<const DeclaredExecutor> executor = DeclaredExecutor::find(graph, name);
  if (!executor)
    return false;
  bool hasReleased = false;
  for (mlir::Block &block : graph)
    for (const Run &run : claimedRuns(block)) {
      if (claimantOf(run.front()) != name || executor->wants(run))
        continue;
      for (Operation *op : run)
        op->removeDiscardableAttr(kExecutorAttr);
      hasReleased = true;
    }
  return hasReleased;
}

struct Claim : impl::ClaimPassBase<Claim> {
  using Base::Base;

  FailureOr<Executors> resolveExecutors() {
    SmallVector<StringRef> names(executors.begin(), executors.end());
    if (names.empty())
      names.push_back("cpu");
    names.append({kTorchExecutor, kPythonExecutor});
    Executors resolved;
    for (StringRef name : names) {
      resolved.push_back(findExecutor(getOperation(), name));
      if (!resolved.back())
        return mlir::emitError(getOperation().getLoc())
               << "unknown executor '" << name << "'; the known ones are "
               << llvm::join(executorNames(), ", ");
    }
    return resolved;
  }

  void runOnOperation() override {
    mlir::func::FuncOp graph = getOperation();
    if (graph.isPrivate() && !isSubgraph(graph))
      return;
    if (!draws.empty()) {
      if (draws != "philox" && draws != "aten") {
        mlir::emitError(graph.getLoc()) << "draws must be philox or aten, not '" << draws << "'";
        return signalPassFailure();
      }
      graph->setAttr(kDrawsAttr, mlir::StringAttr::get(&getContext(), draws));
    }
    FailureOr<Executors> resolved = resolveExecutors();
    if (failed(DeclaredExecutor::verifyAll(graph)) || failed(resolved))
      return signalPassFailure();
    if (failed(claimUnclaimed(graph, *resolved)))
      return signalPassFailure();
    for (size_t position : llvm::seq(resolved->size()))
      if (releaseUnwantedRuns(graph, (*resolved)[position]->name()) &&
          failed(claimUnclaimed(graph, ArrayRef(*resolved).drop_front(position + 1))))
        return signalPassFailure();
  }
};

} // namespace
} // namespace thunder
