#include "thunder/Dialect/GraphOps.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Dialect/Views.h"
#include "thunder/Trace/Regions.h"
#include "thunder/Transforms/Edits.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"

namespace thunder {

#define GEN_PASS_DEF_APPLYEDITPASS
#include "thunder/Transforms/Edits.h.inc"

namespace {

constexpr llvm::StringLiteral kEditsAttr = "thunder.edits";
constexpr llvm::StringLiteral kLineTarget = "thunder::line";

/// `value` as a `wanted`, which may take a copy with other strides. Null if it cannot be one.
Value conformed(OpBuilder &builder, Location location, Value value, Type wanted) {
  if (value.getType() == wanted)
    return value;
  auto from = dyn_cast<TensorType>(value.getType());
  auto to = dyn_cast<TensorType>(wanted);
  if (!from || !to || from.withSizes(from.getSizes()) != to.withSizes(to.getSizes()) ||
      !denseOrder(to))
    return {};
  return prims::CloneOp::create(builder, location, to, value);
}

/// What `argument` of a line's stand-in gives in place of the operand `old`.
Value operandFor(OpBuilder &builder, TorchCallOp standIn, Attribute argument, Value old) {
  if (auto given = dyn_cast<OperandAttr>(argument))
    return standIn->getOperand(given.getIndex());
  auto number = old.getDefiningOp<prims::FullOp>();
  return number && number->getNumOperands() == 0 ? builder.clone(*number)->getResult(0) : Value();
}

LogicalResult restoreLine(TorchCallOp standIn, ArrayRef<Operation *> lines) {
  ArrayRef<Attribute> arguments = standIn.getArgs().getValue();
  auto number = arguments.empty() ? nullptr : dyn_cast<mlir::IntegerAttr>(arguments.front());
  if (!number || number.getValue().uge(lines.size()))
    return standIn.emitOpError() << "must name one of the graph's " << lines.size() << " lines";
  Operation *line = lines[number.getValue().getZExtValue()];
  if (arguments.size() != line->getNumOperands() + 1 ||
      !llvm::equal(standIn.getResultTypes(), line->getResultTypes()))
    return standIn.emitOpError() << "differs from its line in its operands or its results";
  OpBuilder builder(standIn);
  SmallVector<Value> operands;
  for (auto [argument, old] : llvm::zip(arguments.drop_front(), line->getOperands())) {
    Value given = operandFor(builder, standIn, argument, old);
    if (!given)
      return standIn.emitOpError() << "leaves out an operand that is no number";
    // A call's results have their strides whatever those of its operands are.
    bool takesAnyStrides = isa<Call>(line) && !cast<Call>(line).getAliases();
    operands.push_back(takesAnyStrides ? given
                                       : conformed(builder, line->getLoc(), given, old.getType()));
    if (!operands.back())
      return mlir::emitError(line->getLoc())
             << "the edit gives " << given.getType() << " to a line that takes " << old.getType();
  }
  Operation *copy = builder.clone(*line);
  copy->setOperands(operands);
  standIn->replaceAllUsesWith(copy);
  standIn.erase();
  return success();
}

LogicalResult applyEdit(mlir::func::FuncOp edit, mlir::func::FuncOp graph) {
  if (!graph || graph == edit || !graph.getBody().hasOneBlock() || !edit.getBody().hasOneBlock() ||
      graph.getNumArguments() != edit.getNumArguments() ||
      graph.getNumResults() != edit.getNumResults())
    return edit.emitOpError() << "must edit a graph with as many inputs and results as its own";
  SmallVector<Operation *> lines = linesOf(graph.front());
  mlir::WalkResult restored = edit.walk([&](TorchCallOp call) -> mlir::WalkResult {
    return call.getTarget() == kLineTarget ? restoreLine(call, lines) : success();
  });
  if (restored.wasInterrupted())
    return failure();

  Operation *end = edit.front().getTerminator();
  OpBuilder builder(end);
  for (auto [result, before] : llvm::zip(end->getOpOperands(), graph.getResultTypes()))
    if (Value same = conformed(builder, end->getLoc(), result.get(), before))
      result.set(same);
  graph.setType(builder.getFunctionType(edit.getArgumentTypes(), end->getOperandTypes()));
  graph.getBody().takeBody(edit.getBody());
  edit.erase();
  return success();
}

void removeUnlaunchedKernels(mlir::ModuleOp module) {
  llvm::StringSet<> launched;
  module.walk([&](LaunchOp launch) { launched.insert(launch.getCallee()); });
  for (auto function : llvm::make_early_inc_range(module.getOps<mlir::func::FuncOp>()))
    if (function->hasAttr(kExecutorAttr) && !launched.contains(function.getName()))
      function.erase();
}

struct ApplyEdit : impl::ApplyEditPassBase<ApplyEdit> {
  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    for (auto edit : llvm::to_vector(module.getOps<mlir::func::FuncOp>()))
      if (auto name = edit->getAttrOfType<mlir::FlatSymbolRefAttr>(kEditsAttr);
          name && failed(applyEdit(edit, module.lookupSymbol<mlir::func::FuncOp>(name))))
        return signalPassFailure();
    removeUnlaunchedKernels(module);
  }
};

} // namespace
} // namespace thunder
