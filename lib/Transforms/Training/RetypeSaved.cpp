#include "Calls.h"

#include "thunder/Dialect/Views.h"
#include "thunder/Executors/Executor.h"
#include "thunder/Transforms/Gradients.h"

namespace thunder {

#define GEN_PASS_DEF_RETYPESAVEDPASS
#include "thunder/Transforms/Gradients.h.inc"

namespace {

using namespace training;

bool hasFuser(Operation *op) {
  std::shared_ptr<const Executor> executor = findExecutor(claimantOf(op));
  return executor && executor->asFuser();
}

/// Tracing records them as halves, so a kernel that followed its types would round them.
void widenStatistics(Operation *norm) {
  auto hasDtype = [](auto test) {
    return
        [=](Type type) { return isa<TensorType>(type) && test(cast<TensorType>(type).getDtype()); };
  };
  if (norm->getNumResults() < 3 || !hasDtype(isHalf)(norm->getOperand(0).getType()) ||
      tensorType(norm->getOperand(0)).getDevice() != "cpu" ||
      llvm::none_of(norm->getOperandTypes(), hasDtype([](DType own) { return own == DType::F32; })))
    return;
  for (Value statistic : norm->getResults().slice(1, 2))
    if (hasDtype(isHalf)(statistic.getType()) &&
        llvm::all_of(statistic.getUsers(), [](Operation *user) {
          return calls(user, {"native_batch_norm_backward", "native_group_norm_backward",
                              "native_layer_norm_backward"});
        }))
      statistic.setType(tensorType(statistic).withDtype(DType::F32));
}

/// The kernel's sizes, the strides, the padding and the dilation in full, if a byte can name each
/// element of a window.
std::optional<std::array<Exprs, 4>> windowsOfPool(Operation *pool, size_t spatial) {
  constexpr int64_t kMostElements = 32;
  constexpr int64_t kMostTaps = 255;
  std::array<Exprs, 4> lists;
  for (auto [at, list] : llvm::enumerate(lists)) {
    if (auto given = llvm::dyn_cast_if_present<mlir::ArrayAttr>(argumentAt(pool, at + 1)))
      for (Attribute item : given) {
        auto number = dyn_cast<mlir::IntegerAttr>(item);
        if (!number || number.getInt() > kMostTaps)
          return std::nullopt;
        list.push_back(number.getInt());
      }
    if (list.empty())
      list = at == 1 ? lists[0] : Exprs{at == 2 ? 0 : 1};
    list.resize(spatial, Expr(list.front()));
  }
  Expr taps = 1;
  for (auto [size, dilation] : llvm::zip(lists[0], lists[3]))
    taps *= (size - 1) * dilation + 1;
  bool fits =
      cast<Call>(pool).getKeywords().empty() && taps.constantTerm() <= kMostTaps &&
      std::max(product(lists[0]).constantTerm(), product(lists[1]).constantTerm()) <= kMostElements;
  return fits ? std::optional(lists) : std::nullopt;
}

/// The op that takes `gradient` on through a ReLU that gave `pooled`, if that is all.
Operation *reluGradientAfter(Value pooled, Value gradient) {
  Operation *user = gradient.hasOneUse() ? *gradient.user_begin() : nullptr;
  bool fits = calls(pooled.getDefiningOp(), {"relu"}) && calls(user, {"threshold_backward"}) &&
              operandAt(user, 0) == gradient && operandAt(user, 1) == pooled &&
              integerAt(user, 2) == 0;
  return fits ? user : nullptr;
}

/// A tap is the winner's row-major position in its window, the gaps of a dilation included.
bool keepTaps(Operation *pool, size_t spatial, SmallVector<Operation *> &replaced) {
  Value places = pool->getResult(1);
  Operation *gradient = places.hasOneUse() ? *places.user_begin() : nullptr;
  TensorType pooled = tensorType(pool->getResult(0));
  std::optional<std::array<Exprs, 4>> windows = windowsOfPool(pool, spatial);
  if (!windows || !isFloat(pooled.getDtype()) || pooled.isEmpty() || !hasFuser(pool) ||
      !calls(gradient, {"max_pool2d_with_indices_backward", "max_pool3d_with_indices_backward"}))
    return false;
  Value x = pool->getOperand(0);
  // A ReLU commutes with the maximum, and a window in which it lets nothing pass has no tap.
  Operation *last = reluGradientAfter(x, gradient->getResult(0));
  if (last)
    x = replaced.emplace_back(x.getDefiningOp())->getOperand(0);

  auto [kernel, stride, padding, dilation] = *windows;
  CallWriter forward(pool, pool);
  Attribute ceils = argumentAt(pool, 5) ? argumentAt(pool, 5) : forward.builder.getBoolAttr(false);
  Operation *tapped = forward.write(
      "thunder::max_pool_with_taps",
      {pooled,
       TensorType::get(pooled.getSizes(), DType::U8, pooled.getDevice(), pooled.getStrides())},
      {x, kernel, stride, padding, dilation, ceils, Attribute(forward.builder.getBoolAttr(last))});
  pool->getResult(0).replaceAllUsesWith(tapped->getResult(0));
  Value old = (last ? last : gradient)->getResult(0);
  Value spread = CallWriter(gradient, gradient)
                     .call("thunder::max_pool_from_taps", tensorType(old),
                           {gradient->getOperand(0), Value(tapped->getResult(1)), kernel, stride,
                            padding, dilation, tensorType(x).getSizes()});
  old.replaceAllUsesWith(spread);
  for (Operation *added : {tapped, spread.getDefiningOp()})
    claim(added, claimantOf(pool));
  replaced.append({pool, gradient});
  if (last)
    replaced.push_back(last);
  return true;
}

/// What the indices that `op` gives stay below, if that is known.
std::optional<int64_t> boundOfIndices(Operation *op) {
  bool isAlongDim = calls(op, {"max.dim", "min.dim", "topk", "sort", "sort.stable", "kthvalue",
                               "median.dim", "nanmedian.dim", "mode", "cummax", "cummin"});
  if (!isAlongDim && !calls(op, {"max_pool2d_with_indices", "max_pool3d_with_indices",
                                 "adaptive_max_pool2d", "adaptive_max_pool3d"}))
    return std::nullopt;
  auto type = dyn_cast<TensorType>(op->getOperand(0).getType());
  if (!type || op->getNumResults() != 2 || !isa<TensorType>(op->getResult(1).getType()))
    return std::nullopt;
  if (!isAlongDim)
    return product(type.getSizes().take_back(cast<Call>(op).getTarget().contains("3d") ? 3 : 2))
        .asConstant();
  // A size that the result has too was not searched, unless the result is as large as the operand.
  ArrayRef<Expr> kept = tensorType(op->getResult(1)).getSizes();
  int64_t bound = 1;
  for (const Expr &size : type.getSizes()) {
    if (kept != type.getSizes() && llvm::count(kept, size) >= llvm::count(type.getSizes(), size))
      continue;
    if (!size.isConstant())
      return std::nullopt;
    bound = std::max(bound, size.constantTerm());
  }
  return bound;
}

void narrowIndices(Operation *op, int64_t bound, StringRef fuser) {
  Value indices = op->getResult(1);
  auto isInBackward = [](mlir::OpOperand &use) { return isOfBackward(use.getOwner()); };
  if (bound > INT32_MAX || llvm::none_of(indices.getUses(), isInBackward))
    return;
  CallWriter writer(op->getNextNode(), op);
  Value narrow = writer.convert(indices, bound <= 256     ? DType::U8
                                         : bound <= 32768 ? DType::I16
                                                          : DType::I32);
  Value wide = writer.convert(narrow, DType::I64);
  setPolicy(wide.getDefiningOp(), Policy::Gradient);
  indices.replaceUsesWithIf(wide, isInBackward);
  for (Value added : {narrow, wide})
    claim(added.getDefiningOp(), fuser);
}

struct RetypeSaved : impl::RetypeSavedPassBase<RetypeSaved> {
  void runOnOperation() override {
    llvm::DenseMap<Attribute, StringRef> fusers;
    SmallVector<Operation *> ofForward;
    for (Operation &op : getOperation().getOps()) {
      auto type =
          op.getNumResults() > 0 ? dyn_cast<TensorType>(op.getResult(0).getType()) : nullptr;
      if (type && hasFuser(&op))
        fusers.try_emplace(type.getDevice(), claimantOf(&op));
      if (type && op.getNumOperands() > 0 && !isOfBackward(&op))
        ofForward.push_back(&op);
    }
    SmallVector<Operation *> replaced;
    for (Operation *op : ofForward) {
      if (calls(op,
                {"_native_batch_norm_legit_functional", "native_group_norm", "native_layer_norm"}))
        widenStatistics(op);
      if ((calls(op, {"max_pool2d_with_indices"}) && keepTaps(op, 2, replaced)) ||
          (calls(op, {"max_pool3d_with_indices"}) && keepTaps(op, 3, replaced)))
        continue;
      StringRef fuser = fusers.lookup(tensorType(op->getResult(0)).getDevice());
      if (std::optional<int64_t> bound = boundOfIndices(op); bound && !fuser.empty())
        narrowIndices(op, *bound, fuser);
    }
    llvm::sort(replaced, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    replaced.erase(llvm::unique(replaced), replaced.end());
    eraseUnused(replaced);
  }
};

} // namespace
} // namespace thunder
