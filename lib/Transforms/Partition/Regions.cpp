#include "Regions.h"

#include "thunder/Dialect/ControlOps.h"
#include "thunder/Dialect/Traits.h"
#include "thunder/Kernel/Patterns.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace thunder {
namespace {

/// An error at run time cites the region's location, so prefer an op that can cause one.
Location locationOf(ArrayRef<Operation *> ops) {
  const auto *fallible =
      llvm::find_if(ops, [](Operation *op) { return isPrim(op) && kernel::canFail(op); });
  return (fallible == ops.end() ? ops.back() : *fallible)->getLoc();
}

} // namespace

SmallVector<Value> inputsOf(ArrayRef<Operation *> ops) {
  llvm::SmallPtrSet<Operation *, 32> members(ops.begin(), ops.end());
  llvm::SmallSetVector<Value, 8> inputs;
  for (Operation *op : ops)
    for (Value operand : op->getOperands())
      if (!members.contains(operand.getDefiningOp()))
        inputs.insert(operand);
  return inputs.takeVector();
}

bool fitsArguments(const Fuser &fuser, ArrayRef<Operation *> ops, size_t tensors) {
  size_t limit = abilitiesOf(fuser).maxArguments;
  return limit == SIZE_MAX || kernel::countArguments(ops, tensors) <= limit;
}

RegionMaker::RegionMaker(mlir::Block &graph) {
  if (auto function = cast<mlir::func::FuncOp>(graph.getParentOp()); isSubgraph(function))
    suffix = "_" + function.getName().str();
  for (Operation &op : graph) {
    if (auto region = dyn_cast<RegionOp>(op))
      taken.insert(region.getLabel());
    else if (auto launch = dyn_cast<LaunchOp>(op))
      taken.insert(launch.getLabel());
  }
}

std::string RegionMaker::nextLabel(StringRef prefix) {
  while (true) {
    std::string label = prefix.str() + std::to_string(counts[prefix]++) + suffix;
    if (taken.insert(label).second)
      return label;
  }
}

RegionOp RegionMaker::wrap(OpBuilder &builder, const Executor &executor, ArrayRef<Operation *> ops,
                           ValueRange outputs) {
  SmallVector<Value> inputs = inputsOf(ops);
  std::string label = nextLabel(executor.regionPrefix());
  Location location = locationOf(ops);
  auto region =
      RegionOp::create(builder, location, outputs.getTypes(), label, executor.name(), inputs);

  OpBuilder::InsertionGuard guard(builder);
  mlir::Block *body = builder.createBlock(&region.getBodyRegion());
  mlir::IRMapping copies;
  for (Value input : inputs)
    copies.map(input, body->addArgument(input.getType(), input.getLoc()));
  for (Operation *op : ops)
    builder.clone(*op, copies)->removeDiscardableAttr(kExecutorAttr);
  YieldOp::create(builder, location, llvm::map_to_vector(outputs, [&](Value output) {
                    return copies.lookup(output);
                  }));
  return region;
}

SmallVector<Run> claimedRuns(mlir::Block &graph) {
  SmallVector<Run> runs;
  StringRef previous;
  for (Operation &op : graph) {
    StringRef claimant = claimantOf(&op);
    if (!claimant.empty())
      (claimant == previous ? runs.back() : runs.emplace_back()).push_back(&op);
    previous = claimant;
  }
  return runs;
}

} // namespace thunder
