#include "thunder/Trace/Regions.h"

#include "thunder/Buffers/Buffers.h"
#include "thunder/Executors/Executor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

#include <set>

using mlir::func::FuncOp;

namespace thunder {
namespace {

Exprs expressionsIn(Type type) {
  if (auto number = dyn_cast<IntType>(type))
    return {number.getValue()};
  Exprs found;
  if (auto tensor = dyn_cast<TensorType>(type)) {
    llvm::append_range(found, tensor.getSizes());
    llvm::append_range(found, tensor.getStrides());
  }
  return found;
}

Exprs expressionsIn(mlir::Block &body) {
  Exprs found;
  for (Type type : body.getArgumentTypes())
    found.append(expressionsIn(type));
  for (Operation &op : body) {
    for (Type type : op.getResultTypes())
      found.append(expressionsIn(type));
    for (mlir::Region &function : op.getRegions())
      for (mlir::Block &block : function)
        found.append(expressionsIn(block));
    op.getAttrDictionary().walk(
        [&](SizeAttr size) { found.push_back(size.getValue()); },
        [&](SizesAttr sizes) { llvm::append_range(found, sizes.getValue()); });
  }
  return found;
}

/// `source` is in the function whose hints apply, or is that function.
std::string printGraph(StringRef name, Operation *source, ArrayRef<Type> inputs,
                       llvm::function_ref<SmallVector<Value>(OpBuilder &, ValueRange)> fill) {
  OpBuilder builder(source->getContext());
  mlir::OwningOpRef<FuncOp> graph =
      FuncOp::create(source->getLoc(), name, builder.getFunctionType(inputs, {}));
  Operation *function = isa<FuncOp>(source) ? source : source->getParentOp();
  if (Attribute hints = function->getAttr(kHintsAttr))
    (*graph)->setAttr(kHintsAttr, hints);
  builder.setInsertionPointToEnd(graph->addEntryBlock());
  SmallVector<Value> outputs = fill(builder, graph->getArguments());
  mlir::func::ReturnOp::create(builder, source->getLoc(), outputs);
  graph->setType(builder.getFunctionType(inputs, ValueRange(outputs).getTypes()));

  std::string text;
  llvm::raw_string_ostream os(text);
  (*graph)->print(os, mlir::OpPrintingFlags().enableDebugInfo().useLocalScope().assumeVerified());
  return text;
}

} // namespace

SmallVector<Operation *> linesOf(mlir::Block &graph) {
  return llvm::filter_to_vector(llvm::make_pointer_range(graph.without_terminator()),
                                [](Operation *op) { return !isa<FreeOp>(op); });
}

StringRef executorOfRegion(mlir::Block &body) {
  auto region = dyn_cast<RegionOp>(body.getParentOp());
  return region ? region.getExecutor() : claimantOf(body.getParentOp());
}

Exprs unrevealedSymbols(mlir::Block &body) {
  std::set<Expr> symbols;
  for (const Expr &expr : expressionsIn(body))
    expr.walk([&](const Expr::Atom &atom) {
      if (atom.isVariable())
        symbols.emplace(atom);
    });
  for (Type type : body.getArgumentTypes())
    for (const Expr &expr : expressionsIn(type))
      symbols.erase(expr);
  return Exprs(symbols.begin(), symbols.end());
}

Exprs symbolArguments(mlir::Block &body) {
  std::shared_ptr<const Executor> executor = findExecutor(executorOfRegion(body));
  if (!executor || !(executor->asFuser() || executor->name() == kTorchExecutor))
    return {};
  return unrevealedSymbols(body);
}

std::string standaloneGraph(mlir::Block &body, StringRef name) {
  SmallVector<Type> types(body.getArgumentTypes());
  for (const Expr &symbol : symbolArguments(body))
    types.push_back(IntType::get(body.getParentOp()->getContext(), symbol));
  return printGraph(name, body.getParentOp(), types, [&](OpBuilder &builder, ValueRange inputs) {
    mlir::IRMapping copies;
    copies.map(body.getArguments(), inputs);
    for (Operation &op : body.without_terminator())
      builder.clone(op, copies);
    return llvm::map_to_vector(body.back().getOperands(),
                               [&](Value output) { return copies.lookup(output); });
  });
}

std::string standaloneGraph(ConstantOp constant) {
  return printGraph("constant", constant, {}, [&](OpBuilder &builder, ValueRange) {
    return SmallVector<Value>(builder.clone(*constant)->getResults());
  });
}

void observeLaunches(mlir::ModuleOp module) {
  mlir::SymbolTable functions(module);
  mlir::MLIRContext *context = module.getContext();
  module.walk([&](LaunchOp launch) {
    // The host may keep what it is shown, which the arena would overwrite.
    launch->removeAttr(kOffsetsAttr);
    SmallVector<Attribute> arguments;
    for (unsigned index = 0; index < launch.getNumOperands(); ++index)
      arguments.push_back(OperandAttr::get(context, index));
    for (const Expr &symbol : symbolArguments(functions.lookup<FuncOp>(launch.getCallee()).front()))
      arguments.push_back(SizeAttr::get(context, symbol));
    OpBuilder builder(launch);
    CallbackOp::create(builder, launch.getLoc(), mlir::TypeRange(),
                       ("before " + launch.getLabel()).str(), launch.getInputs(),
                       builder.getArrayAttr(arguments), builder.getArrayAttr({}),
                       EffectAttr::get(context, Effect::Ordered));
  });
}

} // namespace thunder
