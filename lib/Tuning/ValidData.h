#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::tuning {

/// Both ends belong to it.
struct Span {
  double low;
  double high;
};

/// For each input, if it holds integers: a span within which they may have any values, and the
/// kernel at its hinted sizes meets no bad index and no zero divisor. Nothing if none is proved.
std::optional<SmallVector<Span>> validIntegers(const kernel::Plan &plan);

/// An element that has to hold one value, whatever the span of its input.
struct FixedElement {
  unsigned input;
  int64_t offset;
  int64_t value;
};

/// The state of a random draw tells how eager's threads share the work, which not every number can.
SmallVector<FixedElement> fixedElements(const kernel::Plan &plan);

} // namespace thunder::tuning
