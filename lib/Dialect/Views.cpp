#include "thunder/Dialect/Views.h"

#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/PrimVisitors.h"

namespace thunder {
namespace {

/// Each run of dimensions that is contiguous within itself can be split anew.
std::optional<Exprs> reshapeStrides(ArrayRef<Expr> sizes, ArrayRef<Expr> strides,
                                    ArrayRef<Expr> newSizes) {
  struct Run {
    Expr length;
    Expr stride;
  };
  SmallVector<Run> runs; // Innermost first.
  for (auto [size, stride] : llvm::zip(llvm::reverse(sizes), llvm::reverse(strides))) {
    if (size == 1)
      continue;
    if (!runs.empty() && stride == runs.back().length * runs.back().stride)
      runs.back().length *= size;
    else
      runs.push_back({size, stride});
  }

  Exprs newStrides(newSizes.size(), 1);
  const Run *run = runs.begin();
  Expr covered = 1;
  for (size_t dim : llvm::reverse(llvm::seq(newSizes.size()))) {
    if (newSizes[dim] == 1)
      continue;
    if (run == runs.end())
      return std::nullopt;
    newStrides[dim] = covered * run->stride;
    covered *= newSizes[dim];
    if (covered == run->length) {
      ++run;
      covered = 1;
    }
  }
  return run == runs.end() ? std::optional(newStrides) : std::nullopt;
}

} // namespace

std::optional<StridedView> applyView(Operation *view, const StridedView &operand) {
  using namespace prims;
  TensorType input = tensorType(view->getOperand(0));
  TensorType type = tensorType(view->getResult(0));
  StridedView result{operand.base, Exprs(type.getRank(), 0), operand.offset};
  bool hasStrides = visit<trait::View, bool>(
      view,
      [&](BroadcastInDimOp broadcast) {
        for (auto [from, to] : llvm::enumerate(broadcast.getDims()))
          if (input.getSizes()[from] != 1)
            result.strides[to] = operand.strides[from];
        return true;
      },
      [&](TransposeOp transpose) {
        for (auto [to, from] : llvm::enumerate(transpose.getPermutation()))
          result.strides[to] = operand.strides[from];
        return true;
      },
      [&](SliceOp slice) {
        for (auto [dim, stride] : llvm::enumerate(operand.strides)) {
          result.offset += slice.getStarts().getValue()[dim] * stride;
          result.strides[dim] = stride * slice.getSteps()[dim];
        }
        return true;
      },
      [&](StridedViewOp strided) {
        for (auto [dim, stride] : llvm::enumerate(operand.strides)) {
          result.offset += strided.getStarts().getValue()[dim] * stride;
          for (auto [along, total] : llvm::enumerate(result.strides))
            total += strided.getStepAlong(along)[dim] * stride;
        }
        return true;
      },
      [&](ReshapeOp) {
        if (type.isEmpty())
          return true;
        std::optional<Exprs> strides =
            reshapeStrides(input.getSizes(), operand.strides, type.getSizes());
        if (strides)
          result.strides = *strides;
        return strides.has_value();
      });
  return hasStrides ? std::optional(std::move(result)) : std::nullopt;
}

std::optional<StridedView> resolveView(Value value) {
  SmallVector<Operation *> chain;
  for (; isView(value.getDefiningOp()); value = chain.back()->getOperand(0))
    chain.push_back(value.getDefiningOp());
  std::optional<StridedView> place = StridedView{value, Exprs(tensorType(value).getStrides()), 0};
  for (Operation *view : llvm::reverse(chain))
    if (place)
      place = applyView(view, *place);
  return place;
}

bool hasRepeatedElements(TensorType type) {
  for (auto [size, stride] : llvm::zip(type.getSizes(), type.getStrides()))
    if (stride == 0 && size != 1)
      return true;
  return false;
}

std::optional<SmallVector<int64_t>> denseOrder(TensorType type) {
  SmallVector<int64_t> order;
  SmallVector<int64_t> left;
  for (auto [dim, size] : llvm::enumerate(type.getSizes()))
    (size == 1 ? order : left).push_back(int64_t(dim));
  for (Expr covered = 1; !left.empty();) {
    auto *next =
        llvm::find_if(left, [&](int64_t dim) { return type.getStrides()[dim] == covered; });
    if (next == left.end())
      return std::nullopt;
    covered *= type.getSizes()[*next];
    order.insert(order.begin(), *next);
    left.erase(next);
  }
  return order;
}

Exprs denseStrides(ArrayRef<Expr> sizes, ArrayRef<int64_t> order) {
  Exprs strides(sizes.size());
  Expr covered = 1;
  for (int64_t dim : llvm::reverse(order)) {
    strides[dim] = covered;
    covered *= sizes[dim];
  }
  return strides;
}

SmallVector<int64_t> channelsLastOrder(int64_t rank) {
  auto order = llvm::to_vector(llvm::seq(rank));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

bool isChannelsLast(TensorType type) {
  return type.getRank() > 2 &&
         type.hasStrides(denseStrides(type.getSizes(), channelsLastOrder(type.getRank())));
}

bool isStorageObserved(Value value) {
  SmallVector<Value> pending{value};
  while (!pending.empty())
    for (mlir::OpOperand &use : pending.pop_back_val().getUses()) {
      if (isView(use.getOwner()))
        pending.push_back(use.getOwner()->getResult(0));
      else if (mayShareMemory(use))
        return true;
    }
  return false;
}

} // namespace thunder
