#include "Calls.h"

#include "thunder/Dialect/AtenOps.h"
#include "thunder/Dialect/GraphOps.h"
#include "thunder/Transforms/Gradients.h"

namespace thunder {

#define GEN_PASS_DEF_PRUNEGRADIENTSPASS
#include "thunder/Transforms/Gradients.h.inc"

namespace {

/// Null unless the op belongs to the backward of a `torch.autograd.Function`.
Attribute functionCallOf(Operation *op) {
  auto fused = dyn_cast<mlir::FusedLoc>(op->getLoc());
  auto facts = dyn_cast_if_present<mlir::DictionaryAttr>(fused ? fused.getMetadata() : nullptr);
  return facts ? facts.get("function_call") : nullptr;
}

/// Outside a user's function, this is how autograd sums the gradients of a value with two uses.
bool accumulates(Operation *op) {
  auto add = dyn_cast<aten::AddTensorOp>(op);
  return add && add.getArgs().size() == 2 && op->getNumOperands() == 2 && !functionCallOf(op);
}

bool zerosCanReplace(Operation *op) {
  return effectOf(op) != Effect::Binds && !op->hasTrait<mlir::OpTrait::IsTerminator>() &&
         llvm::all_of(op->getResultTypes(), llvm::IsaPred<TensorType, mlir::NoneType>);
}

/// With the type's strides, on which a view or a subgraph may count.
Value createZeros(Operation *user, TensorType type) {
  SmallVector<Expr> stored(type.getSizes());
  for (auto [size, stride] : llvm::zip(stored, type.getStrides()))
    if (stride == Expr(0))
      size = 1;
  training::CallWriter writer(user, user);
  Value zeros = writer.call(
      "zeros", TensorType::get(stored, type.getDtype(), type.getDevice(), type.getStrides()),
      {ArrayRef(stored), writer.dtype(type.getDtype()), writer.device(type)}, {"dtype", "device"});
  return zeros.getType() == type ? zeros
                                 : writer.callView("expand", type, {zeros, type.getSizes()});
}

class GradientPruner {
public:
  GradientPruner(mlir::func::FuncOp graph, ArrayRef<unsigned> seeds, ArrayRef<unsigned> absent)
      : graph(graph) {
    for (unsigned position : seeds) {
      Value seed = graph.getArgument(position);
      // No zeros can be made for a seed that is only handed on, so the host supplies them.
      bool isAbsent = llvm::is_contained(absent, position) && isa<TensorType>(seed.getType());
      (isAbsent ? missing : present).insert(seed);
    }
  }

  void run() {
    while (spreadPresence()) {
    }
    for (Operation &op : graph.front())
      dropOrSupply(&op);
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(graph.front())))
      if (dropped.contains(&op) || mlir::isOpTriviallyDead(&op))
        op.erase();
    graph.setType(mlir::FunctionType::get(graph.getContext(), graph.getArgumentTypes(),
                                          graph.front().getTerminator()->getOperandTypes()));
  }

private:
  /// Whether it found a new call to run. That call's earlier ops then need another round.
  bool spreadPresence();
  void dropOrSupply(Operation *op);

  mlir::func::FuncOp graph;
  llvm::DenseSet<Value> present;
  llvm::DenseSet<Value> missing;
  llvm::DenseSet<Attribute> reachedCalls;
  llvm::DenseSet<Operation *> dropped;
};

bool GradientPruner::spreadPresence() {
  size_t known = reachedCalls.size();
  for (Operation &op : graph.front()) {
    Attribute call = functionCallOf(&op);
    if (!reachedCalls.contains(call) &&
        llvm::none_of(op.getOperands(), [&](Value value) { return present.contains(value); }))
      continue;
    present.insert_range(op.getResults());
    if (call)
      reachedCalls.insert(call);
  }
  return reachedCalls.size() > known;
}

void GradientPruner::dropOrSupply(Operation *op) {
  auto isMissing = [&](Value value) { return missing.contains(value); };
  auto isPresent = [&](Value value) { return present.contains(value); };
  auto missingCount = llvm::count_if(op->getOperands(), isMissing);
  if (missingCount == 0)
    return;
  if (accumulates(op) && missingCount == 1) {
    Value other = op->getOperand(isMissing(op->getOperand(0)) ? 1 : 0);
    if (other.getType() == op->getResult(0).getType()) {
      op->getResult(0).replaceAllUsesWith(other);
      dropped.insert(op);
      return;
    }
  } else if (zerosCanReplace(op) && llvm::none_of(op->getOperands(), isPresent) &&
             !reachedCalls.contains(functionCallOf(op))) {
    missing.insert_range(op->getResults());
    dropped.insert(op);
    return;
  }
  OpBuilder builder(op);
  for (mlir::OpOperand &operand : op->getOpOperands()) {
    if (!isMissing(operand.get()))
      continue;
    auto type = dyn_cast<TensorType>(operand.get().getType());
    operand.set(type && !isa<mlir::func::ReturnOp>(op)
                    ? createZeros(op, type)
                    : Value(NoneOp::create(builder, op->getLoc(), builder.getNoneType())));
  }
}

struct PruneGradients : impl::PruneGradientsPassBase<PruneGradients> {
  using Base::Base;

  void runOnOperation() override {
    mlir::func::FuncOp graph = getOperation();
    if (!graph.isPublic() || !graph.getBody().hasOneBlock())
      return;
    for (unsigned position : llvm::concat<const unsigned>(*seeds, *absent))
      if (position >= graph.getNumArguments() || !llvm::is_contained(*seeds, position)) {
        graph.emitError() << "input " << position << " is not a seed of this graph, which has "
                          << graph.getNumArguments() << " inputs";
        return signalPassFailure();
      }
    GradientPruner(graph, *seeds, *absent).run();
  }
};

} // namespace
} // namespace thunder
