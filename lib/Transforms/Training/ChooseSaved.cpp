#include "JointGraph.h"
#include "PrimCalls.h"

#include "thunder/Transforms/Gradients.h"

#include <cmath>

namespace thunder {

#define GEN_PASS_DEF_CHOOSESAVEDPASS
#include "thunder/Transforms/Gradients.h.inc"

namespace {

using namespace training;

/// The cheapest cut within the budget that a search over the price of memory finds.
Cut cutWithin(const JointGraph &joint, double budget) {
  constexpr int kRounds = 14;
  Cut best = joint.cut();
  double most = budget * best.bytes;
  if (best.bytes <= most)
    return best;
  double lavish = 1;
  double thrifty = 1e6;
  best = joint.cut(thrifty);
  for (int round = 0; round < kRounds && best.bytes <= most; ++round) {
    double middle = std::sqrt(lavish * thrifty);
    Cut tried = joint.cut(middle);
    (tried.bytes <= most ? thrifty : lavish) = middle;
    if (tried.bytes <= most)
      best = std::move(tried);
  }
  return best;
}

/// Changes the ops so that the cut lies between them, and marks it.
class CutWriter {
public:
  explicit CutWriter(const Cut &cut) : cut(cut) {}

  void write(const JointOp &own) {
    auto isInterior = [&](Value value) { return value.getDefiningOp() != own.op; };
    bool isCutOpen = llvm::any_of(own.steps, [&](const Step &step) {
      return llvm::any_of(step.makes,
                          [&](Value made) { return isInterior(made) && cut.saved.contains(made); });
    });
    if (isCutOpen) {
      CallWriter writer(own.op, own.op);
      for (const Step &step : own.steps)
        forwards[step.makes[0]] = writeCall(writer, step.op, inForward(step.reads));
    }
    for (const Step &step : own.steps)
      for (Value made : step.makes)
        if (cut.saved.contains(made))
          markSaved(cast<mlir::OpResult>(forwards.lookup_or(made, made)));

    auto repeated = llvm::make_filter_range(
        own.steps, [&](const Step &step) { return cut.inBackward.contains(&step); });
    if (repeated.empty())
      return;
    bool isWhole = !own.isOpen || (!isCutOpen && llvm::all_of(own.steps, [&](const Step &step) {
      return cut.inBackward.contains(&step) ||
             (!cut.saved.contains(step.makes[0]) && llvm::all_of(step.reads, [&](Value read) {
               return read.getParentBlock() != own.op->getBlock() || !isInterior(read) ||
                      cut.needed.contains(read);
             }));
    }));
    if (isWhole)
      return repeatWhole(own);
    CallWriter writer(own.op->getNextNode(), own.op);
    Operation *next = own.op->getNextNode();
    for (const Step &step : repeated)
      backwards[step.makes[0]] = writeCall(writer, step.op, inBackward(step.reads));
    std::for_each(std::next(own.op->getIterator()), next->getIterator(), markInBackward);
  }

  /// Once nothing looks at the old values any more.
  void replaceResults(Operation *op) const {
    for (mlir::OpOperand &use : op->getOpOperands()) {
      Value value = use.get();
      bool isGradient = op->hasTrait<mlir::OpTrait::IsTerminator>() && value.getDefiningOp() &&
                        isOfBackward(value.getDefiningOp());
      use.set(isGradient ? inBackward(value).front() : inForward(value).front());
    }
  }

private:
  SmallVector<Value> inForward(ValueRange values) const {
    return llvm::map_to_vector<6>(values,
                                  [&](Value value) { return forwards.lookup_or(value, value); });
  }
  SmallVector<Value> inBackward(ValueRange values) const {
    return llvm::map_to_vector<6>(values, [&](Value value) {
      return backwards.lookup_or(value, forwards.lookup_or(value, value));
    });
  }

  static void markInBackward(Operation &op) {
    op.setAttr(kInBackwardAttr, mlir::UnitAttr::get(op.getContext()));
  }
  static void markSaved(mlir::OpResult result) {
    SmallVector<int64_t> numbers;
    if (auto earlier = result.getOwner()->getAttrOfType<mlir::DenseI64ArrayAttr>(kSavedAttr))
      llvm::append_range(numbers, earlier.asArrayRef());
    numbers.push_back(result.getResultNumber());
    result.getOwner()->setAttr(kSavedAttr,
                               mlir::DenseI64ArrayAttr::get(result.getContext(), numbers));
  }

  void repeatWhole(const JointOp &own) {
    Operation *op = own.op;
    SmallVector<Value> operands = inBackward(op->getOperands());
    bool differs = operands != inForward(op->getOperands());
    for (auto [operand, given] : llvm::zip(op->getOperands(), operands))
      if (!cut.needed.contains(operand) && isa<TensorType>(operand.getType())) {
        given = CallWriter(op, op).empty(tensorType(operand));
        markInBackward(*given.getDefiningOp());
        differs = true;
      }
    // The host pairs a draw of backward with that of forward only if they are one op, and it cannot
    // make an object from its type.
    if (differs && !isOfBackward(op) && (own.parts || own.isView) &&
        llvm::none_of(op->getResultTypes(), llvm::IsaPred<ObjectType>)) {
      op = CallWriter(op->getNextNode(), op).repeat(op, operands, op->getResultTypes());
      for (auto [result, again] : llvm::zip(own.op->getResults(), op->getResults()))
        backwards[result] = again;
    }
    op->setOperands(operands);
    markInBackward(*op);
  }

  const Cut &cut;
  /// What stands for a value of a step, where that is not the value itself.
  llvm::DenseMap<Value, Value> forwards, backwards;
};

struct ChooseSaved : impl::ChooseSavedPassBase<ChooseSaved> {
  using Base::Base;

  void runOnOperation() override {
    mlir::func::FuncOp graph = getOperation();
    if (!graph.isPublic() || !graph.getBody().hasOneBlock())
      return;
    auto exists = [&](unsigned position) { return position < graph.getNumArguments(); };
    if (!llvm::all_of(seeds, exists) || !llvm::all_of(kept, exists) ||
        !(budget >= 0 && budget <= 1)) {
      graph.emitError() << "seeds and kept must be below the " << graph.getNumArguments()
                        << " inputs of the graph, and budget must be from 0 to 1";
      return signalPassFailure();
    }
    {
      JointGraph joint(graph, *seeds, *kept);
      Cut cut = cutWithin(joint, budget);
      CutWriter writer(cut);
      for (const JointOp &own : joint.ops)
        writer.write(own);
      for (Operation &op : graph.front())
        writer.replaceResults(&op);
    }
    eraseUnused(llvm::to_vector(llvm::make_pointer_range(graph.front())));
  }
};

} // namespace
} // namespace thunder
