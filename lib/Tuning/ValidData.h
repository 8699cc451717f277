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

} // namespace thunder::tuning
