#include "thunder/Transforms/Freeze.h"

#include "FrozenOps.h"

#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/ControlOps.h"
#include "thunder/Dialect/GraphOps.h"
#include "thunder/Executors/TargetBackend.h"
#include "thunder/Kernel/Hints.h"

namespace thunder {

#define GEN_PASS_DEF_FREEZEPASS
#include "thunder/Transforms/Freeze.h.inc"

namespace {

/// A product makes floats of small integers as it reads them, so they can stay small.
bool expandsQuantized(Operation *op, const kernel::Hints &hints) {
  auto bytes = [&](ValueRange values) {
    return llvm::sum_of(
        llvm::map_range(values, [&](Value value) { return hints.bytes(tensorType(value)); }));
  };
  auto isQuantized = [](Value value) {
    DType dtype = tensorType(value).getDtype();
    return byteWidth(dtype) == 1 && dtype != DType::Bool;
  };
  return llvm::any_of(op->getOperands(), isQuantized) &&
         bytes(op->getResults()) > bytes(op->getOperands());
}

class Freezer {
public:
  explicit Freezer(mlir::func::FuncOp graph) : graph(graph), hints(graph), frozen(graph) {}

  void run() {
    for (Operation &op : graph.front()) {
      repackWeight(&op);
      admit(&op);
    }
    frozen.outline("frozen");
  }

private:
  void admit(Operation *op);
  void repackWeight(Operation *op);

  mlir::func::FuncOp graph;
  kernel::Hints hints;
  FrozenOps frozen;
};

void Freezer::admit(Operation *op) {
  auto call = dyn_cast<Call>(op);
  if (!call || !call.getTarget().starts_with("aten::") || call.getEffect() ||
      op->getNumOperands() == 0 || !frozen.canCompute(op))
    return;
  if (staticElements(op->getResultTypes()) > staticElements(op->getOperandTypes()) ||
      expandsQuantized(op, hints))
    return;
  // A view costs nothing, and tells the kernel that reads it how its base lies.
  frozen.add(op, /*isWorthKeeping=*/!call.getAliases());
}

void Freezer::repackWeight(Operation *op) {
  auto call = dyn_cast<Call>(op);
  if (!call || !llvm::is_contained({"aten::mm", "aten::addmm"}, call.getTarget()) ||
      op->getNumOperands() < 2 || op->getNumResults() != 1)
    return;
  mlir::OpOperand &weight = op->getOpOperands().back();
  auto type = dyn_cast<TensorType>(weight.get().getType());
  auto result = dyn_cast<TensorType>(op->getResult(0).getType());
  if (!frozen.contains(weight.get()) || type.getRank() != 2 || !type.isContiguous() || !result ||
      result.getRank() != 2)
    return;
  std::shared_ptr<const TargetBackend> backend = findTargetFor(type.getDevice());
  if (!backend || !backend->transposesFrozenWeights(type.getDtype(), hints(result.getSizes()[0])))
    return;
  OpBuilder builder(op);
  auto apply = [&](StringRef target, TensorType gives, bool aliases) {
    auto turn = TorchCallOp::create(builder, op->getLoc(), Type(gives), target, weight.get(),
                                    builder.getArrayAttr(OperandAttr::get(op->getContext(), 0)),
                                    builder.getArrayAttr({}), nullptr, aliases);
    weight.set(turn->getResult(0));
    admit(turn);
  };
  ArrayRef<Expr> sizes = type.getSizes();
  apply("aten::t_copy", type.withSizes({sizes[1], sizes[0]}), /*aliases=*/false);
  apply("aten::t", TensorType::get(sizes, type.getDtype(), type.getDevice(), {1, sizes[0]}),
        /*aliases=*/true);
}

struct Freeze : impl::FreezePassBase<Freeze> {
  using Base::Base;

  void runOnOperation() override {
    for (auto graph : llvm::to_vector(getOperation().getOps<mlir::func::FuncOp>())) {
      if (!graph.isPublic() || !graph.getBody().hasOneBlock())
        continue;
      for (unsigned position : inputs)
        if (position >= graph.getNumArguments()) {
          graph.emitError() << "cannot freeze input " << position << " of a graph that has "
                            << graph.getNumArguments();
          return signalPassFailure();
        }
      for (unsigned position : inputs)
        if (Value input = graph.getArgument(position);
            staticElements(input.getType()) && !mayBeOverwritten(input))
          graph.setArgAttr(position, kFrozenAttr, mlir::UnitAttr::get(&getContext()));
      Freezer(graph).run();
    }
  }
};

} // namespace
} // namespace thunder
