#include "LossHead.h"

#include "Calls.h"

#include "thunder/Dialect/Aliases.h"
#include "thunder/Executors/Executor.h"

namespace thunder::training {
namespace {

constexpr StringRef kReadElsewhere = "something else reads its logits or their gradient";

bool isRowMatrix(Value value) {
  auto type = dyn_cast<TensorType>(value.getType());
  return type && type.getRank() == 2;
}

/// A number, which is a tensor too where Dynamo has made it symbolic.
bool isFactor(Value value) {
  auto type = dyn_cast<TensorType>(value.getType());
  return type ? type.getRank() == 0 : isa<FloatType>(value.getType());
}

bool keepsClasses(Operation *op) {
  auto from = dyn_cast<TensorType>(op->getOperand(0).getType());
  auto to = dyn_cast<TensorType>(op->getResult(0).getType());
  return from && to && from.getRank() > 1 && to.getRank() > 1 &&
         from.getSizes().back() == to.getSizes().back() && from.getDevice() == to.getDevice() &&
         isFloat(to.getDtype());
}

bool isAlongClasses(Operation *op, size_t position) {
  std::optional<int64_t> dim = integerAt(op, position);
  return dim == -1 || dim == tensorType(op->getResult(0)).getRank() - 1;
}

/// A gradient among these is linear in its first operand, so the seed can be applied last.
bool worksOnRows(Operation *op) {
  if (op->getNumOperands() == 0 || op->getNumResults() != 1 || effectOf(op) || !keepsClasses(op))
    return false;
  if (calls(op, {"tanh_backward"}))
    return true;
  if (calls(op, {"_log_softmax_backward_data"}))
    return isAlongClasses(op, 2);
  if (operandAt(op, 0) != op->getOperand(0) ||
      !llvm::all_of(op->getOperands().drop_front(), isFactor))
    return false;
  if (calls(op, {"_log_softmax"}))
    return isAlongClasses(op, 1);
  if (calls(op, {"tanh"}))
    return !isOfBackward(op);
  return LossHead::movesRows(op) ||
         calls(op, {"_to_copy", "mul.Tensor", "mul.Scalar", "div.Tensor", "div.Scalar"});
}

/// Whether forward has `value` at `loss`, or can make it there as a view or a number.
bool isKnownAt(Value value, Operation *loss, unsigned steps = 8) {
  Operation *source = value.getDefiningOp();
  if (!source)
    return !isFactor(value) || llvm::any_of(value.getUsers(), [&](Operation *user) {
      return user->isBeforeInBlock(loss);
    });
  if (source->isBeforeInBlock(loss))
    return true;
  bool isCheap = calls(source, {"t", "permute", "transpose.int", "view", "alias", "detach"}) ||
                 (isa<Call>(source) && isFactor(value) && !effectOf(source));
  return isCheap && steps > 0 && source->getNumResults() == 1 &&
         policyOf(source) != Policy::Backward &&
         llvm::all_of(source->getOperands(),
                      [&](Value operand) { return isKnownAt(operand, loss, steps - 1); });
}

class HeadFinder {
public:
  explicit HeadFinder(Operation *loss) { head.loss = loss; }

  StringRef find() {
    Operation *loss = head.loss;
    Value scores = operandAt(loss, 0);
    if (!scores || !isRowMatrix(scores) || !operandAt(loss, 1) || !integerAt(loss, 4) ||
        loss->getNumResults() != 2 || !calls(scores.getDefiningOp(), {"_log_softmax"}))
      return "it is no plain cross entropy";
    if (integerAt(loss, 3).value_or(0) == 0)
      return "it is not reduced to one number";
    Operation *op = scores.getDefiningOp();
    for (; op && !calls(op, {"mm", "addmm"}); op = op->getOperand(0).getDefiningOp()) {
      if (!worksOnRows(op))
        return "its logits do not come straight from a linear layer";
      head.forward.push_back(op);
    }
    if (!op || !isLinearLayer(op))
      return "its logits do not come straight from a linear layer";
    std::ranges::reverse(head.forward);
    head.product = op;
    rows.insert(op->getResult(0));
    for (Operation &next : llvm::make_range(op->getIterator(), op->getBlock()->end()))
      if ((&next == op ||
           llvm::any_of(next.getOperands(), [&](Value v) { return rows.contains(v); })) &&
          !admit(&next))
        return kReadElsewhere;
    return whyUnsafe();
  }

  LossHead head;

private:
  static bool isLinearLayer(Operation *product) {
    size_t count = calls(product, {"addmm"}) ? 3 : 2;
    return product->getNumOperands() == count && cast<Call>(product).getKeywords().empty() &&
           product->getNumResults() == 1 && isRowMatrix(product->getResult(0)) &&
           llvm::all_of(product->getOperands().take_back(2), isRowMatrix) &&
           (count == 2 || tensorType(product->getOperand(0)).getRank() == 1);
  }

  bool admit(Operation *op) {
    auto isRows = [&](Value value) { return rows.contains(value); };
    auto isAtHand = [&](Value value) {
      return isRows(value) || (isFactor(value) && isKnownAt(value, head.loss));
    };
    if (op == head.loss)
      return true;
    if (calls(op, {"mm", "sum.dim_IntList"}) && op != head.product)
      return admitGradient(op);
    if (calls(op, {"nll_loss_backward"})) {
      if (head.lossGradient || operandAt(op, 1) != operandAt(head.loss, 0) ||
          operandAt(op, 6) != head.loss->getResult(1))
        return false;
      head.lossGradient = op;
      slopes.insert(op->getResult(0));
    } else if (calls(op, {"t"})) {
      turned.insert(op->getResult(0));
      if (!slopes.contains(op->getOperand(0)) || !isRowMatrix(op->getOperand(0)) ||
          turned.contains(op->getOperand(0)))
        return false;
      slopes.insert(op->getResult(0));
    } else if (op != head.product) {
      bool isSlope = slopes.contains(op->getOperand(0));
      // An autograd function of the user's may drop other rows than forward has.
      if (!worksOnRows(op) || !isRows(op->getOperand(0)) ||
          !llvm::all_of(op->getOperands(), isAtHand) || turned.contains(op->getOperand(0)) ||
          (isSlope ? calls(op, {"slice.Tensor"}) : !llvm::is_contained(head.forward, op)) ||
          llvm::any_of(op->getOperands().drop_front(), [&](Value v) { return slopes.contains(v); }))
        return false;
      if (isSlope)
        slopes.insert(op->getResult(0));
    }
    rows.insert(op->getResult(0));
    head.wide.push_back(op);
    return true;
  }

  bool admitGradient(Operation *op) {
    unsigned operand = rows.contains(op->getOperand(0)) ? 0 : 1;
    Value slope = op->getOperand(operand);
    bool isTurned = turned.contains(slope);
    if (!slopes.contains(slope) || !isRowMatrix(slope) ||
        tensorType(slope).getSizes()[isTurned ? 1 : 0] !=
            tensorType(head.product->getResult(0)).getSizes()[0])
      return false;
    if (calls(op, {"mm"})) {
      Value other = op->getOperand(1 - operand);
      head.gradients.push_back({op, operand, isTurned == (operand == 0)});
      return !rows.contains(other) && isKnownAt(other, head.loss);
    }
    head.gradients.push_back({op, operand, true});
    return !isTurned && argumentAt(op, 1) == mlir::Builder(op->getContext()).getI64ArrayAttr(0);
  }

  StringRef whyUnsafe() const {
    auto shifts = [&](StringRef name) {
      return llvm::count_if(head.wide, [&](Operation *op) {
        return calls(op, name) && op->getOperandTypes() != op->getResultTypes();
      });
    };
    if (head.lossGradient && shifts("slice_backward") > shifts("slice.Tensor"))
      return kReadElsewhere;
    for (Operation *op : head.wide) {
      if (policyOf(op) == Policy::Recompute || !claimantOf(op).empty())
        return "it is in a checkpoint, or has been claimed";
      // Such gradients would underflow before they are scaled.
      if (head.lossGradient && tensorType(op->getResult(0)).getDtype() == DType::F16)
        return "its gradients are f16";
    }
    auto isWritten = [](Operation &op) { return effectOf(&op) == Effect::Mutates; };
    if (std::any_of(head.product->getIterator(), head.loss->getIterator(), isWritten))
      return "a tensor is written to between the layer and the loss";
    return {};
  }

  /// Those among the rows that are gradients, and those of them that have been transposed.
  llvm::DenseSet<Value> rows, slopes, turned;
};

} // namespace

bool LossHead::movesRows(Operation *op) {
  return calls(op, {"view", "_unsafe_view", "alias", "detach", "clone", "slice.Tensor",
                    "slice_backward", "unsqueeze", "squeeze.dim"});
}

std::variant<LossHead, std::string> LossHead::around(Operation *loss) {
  HeadFinder finder(loss);
  if (StringRef reason = finder.find(); !reason.empty())
    return reason.str();
  return std::move(finder.head);
}

} // namespace thunder::training
