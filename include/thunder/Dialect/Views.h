#pragma once

#include "thunder/Dialect/Types.h"

namespace thunder {

/// Where a tensor's elements lie, counted in elements from the first one of `base`.
struct StridedView {
  Value base;
  Exprs strides;
  Expr offset;
};

/// Follows view prims up from `value` to the first tensor that no view made. Gives nothing if a
/// reshape on the way needs a copy. The strides are the real ones, whatever `value`'s type says.
std::optional<StridedView> resolveView(Value value);

/// Applies one view prim to the place of its operand.
std::optional<StridedView> applyView(Operation *view, const StridedView &operand);

/// Whether a stride of zero gives several elements one place.
bool hasRepeatedElements(TensorType type);
/// The dimensions from outermost to innermost, if the elements fill their memory without a gap.
std::optional<SmallVector<int64_t>> denseOrder(TensorType type);

/// The strides for which `order` is that order.
Exprs denseStrides(ArrayRef<Expr> sizes, ArrayRef<int64_t> order);
/// The order of a batch of images whose channels are innermost.
SmallVector<int64_t> channelsLastOrder(int64_t rank);
bool isChannelsLast(TensorType type);

/// Whether anything but the elements of `value` can be told: it is returned, mutated or aliased by
/// a call, directly or through views. Such a value must not be replaced by an equal one.
bool isStorageObserved(Value value);

} // namespace thunder
