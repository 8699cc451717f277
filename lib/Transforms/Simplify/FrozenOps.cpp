#include "FrozenOps.h"

#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/ControlOps.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace thunder {
namespace {

bool leavesOrChanges(Value value) {
  return llvm::any_of(usesOfMemory(value), [](mlir::OpOperand *use) {
    return mayWrite(*use) || isa<mlir::func::ReturnOp>(use->getOwner());
  });
}

bool namesSymbol(Operation *op) {
  auto check = [](ArrayRef<Expr> sizes) {
    return llvm::all_of(sizes, std::mem_fn(&Expr::isConstant)) ? mlir::WalkResult::advance()
                                                               : mlir::WalkResult::interrupt();
  };
  return op->getAttrDictionary()
      .walk([&](SizeAttr size) { return check(size.getValue()); },
            [&](SizesAttr sizes) { return check(sizes.getValue()); })
      .wasInterrupted();
}

} // namespace

std::optional<int64_t> staticElements(mlir::TypeRange types) {
  int64_t total = 0;
  for (Type type : types) {
    auto tensor = dyn_cast<TensorType>(type);
    if (!tensor || !llvm::all_of(llvm::concat<const Expr>(tensor.getSizes(), tensor.getStrides()),
                                 [](const Expr &size) { return size.isConstant(); }))
      return std::nullopt;
    total += tensor.getNumElements().constantTerm();
  }
  return total;
}

FrozenOps::FrozenOps(mlir::func::FuncOp graph) : graph(graph) {
  for (mlir::BlockArgument input : graph.getArguments())
    if (graph.getArgAttr(input.getArgNumber(), kFrozenAttr) && staticElements(input.getType()) &&
        !mayBeOverwritten(input))
      values.insert(input);
  for (InvokeOp invoke : graph.getOps<InvokeOp>())
    if (invoke->hasAttr(kOnceAttr))
      values.insert_range(invoke.getResults());
}

bool FrozenOps::canCompute(Operation *op) const {
  return llvm::all_of(op->getOperands(), [&](Value value) { return contains(value); }) &&
         staticElements(op->getResultTypes()) && !namesSymbol(op) &&
         llvm::none_of(op->getResults(), leavesOrChanges);
}

void FrozenOps::add(Operation *op, bool isWorthKeeping) {
  values.insert_range(op->getResults());
  admitted.push_back(op);
  moved.insert(op);
  if (!isWorthKeeping)
    cheap.push_back(op);
}

Operation *FrozenOps::outline(StringRef name) {
  for (Operation *op : llvm::reverse(cheap))
    if (llvm::any_of(op->getUsers(), [&](Operation *user) { return !moved.contains(user); }))
      moved.erase(op);
  llvm::DenseSet<Operation *> needed;
  llvm::SetVector<Value> operands;
  SmallVector<Value> results;
  for (Operation *op : llvm::reverse(admitted)) {
    for (Value result : op->getResults())
      if (moved.contains(op) &&
          llvm::any_of(result.getUsers(), [&](Operation *user) { return !moved.contains(user); })) {
        results.push_back(result);
        needed.insert(op);
      }
    for (Value operand : needed.contains(op) ? op->getOperands() : ValueRange())
      if (Operation *producer = operand.getDefiningOp(); producer && !isa<InvokeOp>(producer))
        needed.insert(producer);
      else
        operands.insert(operand);
  }
  if (results.empty())
    return nullptr;

  OpBuilder builder(graph);
  ValueRange arguments = operands.getArrayRef();
  auto subgraph = mlir::func::FuncOp::create(
      graph.getLoc(), name,
      builder.getFunctionType(arguments.getTypes(), ValueRange(results).getTypes()));
  subgraph.setPrivate();
  subgraph->setAttr(kSubgraphAttr, builder.getUnitAttr());
  mlir::SymbolTable(graph->getParentOp()).insert(subgraph, graph->getIterator());
  builder.setInsertionPointToStart(subgraph.addEntryBlock());
  mlir::IRMapping copies;
  copies.map(arguments, subgraph.getArguments());
  for (Operation *op : admitted)
    if (needed.contains(op))
      builder.clone(*op, copies);
  mlir::func::ReturnOp::create(
      builder, graph.getLoc(),
      llvm::map_to_vector(results, [&](Value result) { return copies.lookup(result); }));

  builder.setInsertionPointToStart(&graph.front());
  for (Value argument : arguments)
    if (Operation *earlier = argument.getDefiningOp();
        earlier && !earlier->isBeforeInBlock(&*builder.getInsertionPoint()))
      builder.setInsertionPointAfter(earlier);
  auto places = llvm::map_to_vector(llvm::seq<unsigned>(arguments.size()), [&](unsigned i) {
    return Attribute(OperandAttr::get(graph.getContext(), i));
  });
  // `aliases` tells later passes that the results are not theirs to write to.
  Operation *invoke =
      InvokeOp::create(builder, graph.getLoc(), subgraph.getResultTypes(), arguments,
                       ArrayRef<mlir::NamedAttribute>{
                           {"bodies", builder.getArrayAttr(mlir::FlatSymbolRefAttr::get(subgraph))},
                           {"args", builder.getArrayAttr(places)},
                           {"keywords", builder.getArrayAttr({})},
                           {"aliases", builder.getUnitAttr()},
                           {kOnceAttr, builder.getUnitAttr()}});
  for (auto [result, kept] : llvm::zip(results, invoke->getResults()))
    result.replaceAllUsesWith(kept);
  for (Operation *op : llvm::reverse(admitted))
    if (op->use_empty())
      op->erase();
  return invoke;
}

} // namespace thunder
