#include "Calls.h"
#include "LossHead.h"

#include "thunder/Executors/TargetBackend.h"
#include "thunder/Kernel/Hints.h"
#include "thunder/Transforms/Gradients.h"

#include "mlir/IR/IRMapping.h"

namespace thunder {

#define GEN_PASS_DEF_CHUNKLOSSESPASS
#include "thunder/Transforms/Gradients.h.inc"

namespace {

using training::calls;
using training::CallWriter;
using training::LossHead;

constexpr int64_t kMeanReduction = 1;
// Each chunk is written out, and more of them than this save little.
constexpr unsigned kMostChosenChunks = 8;
constexpr unsigned kMostChunks = 256;
constexpr double kLeastBytesOfLogits = 64 << 20;

/// One if chunks would not pay.
unsigned chooseChunks(const LossHead &head, const kernel::Hints &hints) {
  TensorType logits = tensorType(head.product->getResult(0));
  std::shared_ptr<const TargetBackend> target = findTargetFor(logits.getDevice());
  double bytes = hints.bytes(logits);
  // The weight's gradient is then held from forward on, and in f32 while it is added up.
  double held = 0;
  for (const LossHead::Gradient &gradient : head.gradients)
    held += hints(tensorType(gradient.op->getResult(0)).getNumElements()) * sizeof(float);
  if (!target || bytes < std::max(kLeastBytesOfLogits, 1.5 * held))
    return 1;
  return unsigned(std::clamp<double>(
      hints(logits.getSizes()[0]) / double(target->prices().rowsOfChunk), 1, kMostChosenChunks));
}

class Chunker {
public:
  explicit Chunker(const LossHead &head)
      : head(head), writer(head.loss, head.loss), logits(tensorType(head.product->getResult(0))),
        loss(tensorType(head.loss->getResult(0))),
        sums(loss.getDtype() == DType::F64 ? DType::F64 : DType::F32),
        parts(head.gradients.size()) {}

  void run(unsigned chunks) {
    labels = labelsOfAllRows();
    Value zeros = writer.full(logits.withDtype(loss.getDtype()), writer.builder.getF64FloatAttr(0));
    totalWeight = repeatLoss(zeros, labels, head.loss->getResultTypes())->getResult(1);
    const Expr &rows = logits.getSizes()[0];
    for (int64_t chunk : llvm::seq<int64_t>(chunks))
      writeChunk(floorDiv(rows * chunk, chunks), floorDiv(rows * (chunk + 1), chunks));

    if (training::integerAt(head.loss, 3) == kMeanReduction)
      total =
          writer.call("div.Tensor", tensorType(total), {total, writer.convert(totalWeight, sums)});
    head.loss->replaceAllUsesWith(ValueRange{writer.convert(total, loss.getDtype()), totalWeight});
    SmallVector<Operation *> replaced = head.wide;
    for (auto [gradient, own] : llvm::zip(head.gradients, parts)) {
      finishGradient(gradient, own);
      replaced.push_back(gradient.op);
    }
    replaced.push_back(head.loss);
    llvm::sort(replaced, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    training::eraseUnused(replaced);
  }

private:
  /// A row that a shift drops is ignored instead.
  Value labelsOfAllRows() {
    Value found = training::operandAt(head.loss, 1);
    TensorType type = tensorType(found);
    auto rowsOf = [](Value wide) { return tensorType(wide).getSizes().drop_back(); };
    for (Operation *op : llvm::reverse(head.forward)) {
      ArrayRef<Expr> before = rowsOf(op->getOperand(0));
      if (!calls(op, {"slice.Tensor"}) || before == rowsOf(op->getResult(0)))
        continue;
      SmallVector<CallWriter::Argument> arguments = {
          writer.full(type.withSizes(before), training::argumentAt(head.loss, 4)),
          writer.reshape(found, rowsOf(op->getResult(0)))};
      int64_t dim = training::integerAt(op, 1).value_or(0);
      arguments.emplace_back(Expr(dim < 0 ? dim + int64_t(before.size()) + 1 : dim));
      for (size_t at = 2; training::argumentAt(op, at); ++at)
        arguments.emplace_back(training::argumentAt(op, at));
      found = writer.call("slice_scatter", type.withSizes(before), arguments);
    }
    return writer.reshape(found, logits.getSizes().drop_back());
  }

  Operation *repeatLoss(Value scores, Value classes, mlir::TypeRange results) {
    SmallVector<Value> operands(head.loss->getOperands());
    operands[0] = scores;
    operands[1] = classes;
    return writer.repeat(head.loss, operands, results);
  }

  /// The views and numbers that backward makes of forward's values are made here again.
  Value inForward(Value value) {
    Operation *source = value.getDefiningOp();
    if (!source || source->isBeforeInBlock(head.loss))
      return value;
    auto operands = llvm::map_to_vector(source->getOperands(),
                                        [&](Value operand) { return inForward(operand); });
    return writer.repeat(source, operands, value.getType())->getResult(0);
  }

  void writeChunk(const Expr &begin, const Expr &end) {
    Expr count = end - begin;
    Value classes = writer.slice(labels, 0, begin, end);
    mlir::IRMapping chunk;
    for (Operation *op : head.wide) {
      Value result = op->getResult(0);
      if (LossHead::movesRows(op)) {
        chunk.map(result, chunk.lookup(op->getOperand(0)));
        continue;
      }
      SmallVector<Value> operands(op->getOperands());
      for (Value &operand : operands)
        if (chunk.contains(operand))
          operand = chunk.lookup(operand);
        else if (op != head.lossGradient)
          operand = inForward(operand);
      TensorType type = tensorType(result).withSizes({count, logits.getSizes()[1]});
      if (op == head.product) {
        Value &tokens = operands[operands.size() - 2];
        tokens = afterLastChunk(writer.slice(tokens, 0, begin, end));
      } else if (op == head.lossGradient) {
        operands[0] = writer.full(loss, writer.builder.getF64FloatAttr(1));
        operands[2] = classes;
        operands.back() = totalWeight;
      } else if (calls(op, {"t"})) {
        type = TensorType::get({logits.getSizes()[1], count}, type.getDtype(), type.getDevice(),
                               {1, logits.getSizes()[1]});
      }
      chunk.map(result, writer.repeat(op, operands, type)->getResult(0));
    }
    addLosses(chunk.lookup(training::operandAt(head.loss, 0)), classes);
    for (auto [gradient, own] : llvm::zip(head.gradients, parts))
      addGradient(gradient, own, chunk.lookup(gradient.op->getOperand(gradient.operand)), begin,
                  end);
  }

  Value afterLastChunk(Value tokens) {
    if (!total)
      return tokens;
    SmallVector<Value> earlier = {total};
    for (ArrayRef<Value> own : parts)
      earlier.push_back(own.back());
    TensorType type = tensorType(tokens);
    return writer.call("thunder_order::after", type.withSizes(type.getSizes()), {tokens, earlier});
  }

  Value add(Value sum, Value term) {
    return sum ? writer.call("add.Tensor", tensorType(sum), {sum, term}) : term;
  }

  void addLosses(Value scores, Value classes) {
    Operation *each =
        repeatLoss(scores, classes, {loss.withSizes(tensorType(classes).getSizes()), loss});
    SmallVector<Attribute> arguments(cast<Call>(each).getArgs().getValue());
    arguments[3] = writer.builder.getI64IntegerAttr(0);
    each->setAttr("args", writer.builder.getArrayAttr(arguments));
    total = add(total, writer.call("sum", loss.withDtype(sums),
                                   {Value(each->getResult(0)), writer.dtype(sums)}, {"dtype"}));
  }

  /// A gradient that adds up the rows has one part, which is the sum so far.
  void addGradient(const LossHead::Gradient &gradient, SmallVector<Value> &own, Value slope,
                   const Expr &begin, const Expr &end) {
    TensorType type = tensorType(gradient.op->getResult(0));
    Exprs sizes(type.getSizes());
    SmallVector<Value> operands(gradient.op->getOperands());
    operands[gradient.operand] = slope;
    if (operands.size() == 2) {
      Value &other = operands[1 - gradient.operand];
      other = inForward(other);
      if (gradient.addsRows)
        other = writer.slice(other, gradient.operand, begin, end);
      else
        sizes[gradient.operand] = end - begin;
    }
    Value part = writer.repeat(gradient.op, operands, type.withSizes(sizes))->getResult(0);
    if (gradient.addsRows)
      part = add(own.empty() ? Value() : own.pop_back_val(), writer.convert(part, sums));
    own.push_back(part);
  }

  void finishGradient(const LossHead::Gradient &gradient, const SmallVector<Value> &own) {
    TensorType type = tensorType(gradient.op->getResult(0));
    Value whole = gradient.addsRows ? writer.convert(own.front(), type.getDtype())
                                    : writer.call("cat", type, {own, Expr(gradient.operand)});
    setPolicy(whole.getDefiningOp(), training::Policy::Save);
    CallWriter backward(gradient.op, gradient.op);
    Value seed = backward.convert(head.lossGradient->getOperand(0), sums);
    whole = backward.convert(whole, sums);
    // Ignored tokens have no gradient even if the seed is infinite, as it is where their count of 0
    // divides the loss.
    Value isZero = backward.call("eq.Scalar", type.withDtype(DType::Bool), {whole, Expr(0)});
    whole = backward.call("mul.Tensor", tensorType(whole), {whole, seed});
    whole = backward.call("masked_fill.Scalar", tensorType(whole), {whole, isZero, Expr(0)});
    gradient.op->getResult(0).replaceAllUsesWith(backward.convert(whole, type.getDtype()));
  }

  const LossHead &head;
  CallWriter writer;
  TensorType logits;
  TensorType loss;
  DType sums;
  Value labels;
  Value totalWeight;
  /// Of the chunks so far.
  Value total;
  SmallVector<SmallVector<Value>> parts;
};

struct ChunkLosses : impl::ChunkLossesPassBase<ChunkLosses> {
  using Base::Base;

  void runOnOperation() override {
    mlir::func::FuncOp graph = getOperation();
    if (chunks > kMostChunks) {
      graph.emitError() << "a loss can have at most " << kMostChunks << " chunks";
      return signalPassFailure();
    }
    if (chunks == 1 || !graph.getBody().hasOneBlock())
      return;
    kernel::Hints hints(graph);
    SmallVector<Operation *> losses;
    for (Operation &op : graph.front())
      if (calls(&op, {"nll_loss_forward", "nll_loss2d_forward"}) && claimantOf(&op).empty())
        losses.push_back(&op);
    for (Operation *loss : losses) {
      std::variant<LossHead, std::string> found = LossHead::around(loss);
      if (const auto *head = std::get_if<LossHead>(&found)) {
        if (unsigned count = chunks == 0 ? chooseChunks(*head, hints) : chunks; count > 1)
          Chunker(*head).run(count);
      } else if (chunks != 0) {
        mlir::emitWarning(loss->getLoc())
            << "this loss is not computed in chunks: " << std::get<std::string>(found);
      }
    }
  }
};

} // namespace
} // namespace thunder
