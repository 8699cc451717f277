// The cost model of matrix products, and what is chosen by it.

#pragma once

#include "ProductLayout.h"

namespace thunder::cpu {

/// The best schedule of each style and each choice of axes that suit a plan, the cheapest first.
SmallVector<Schedule> productSchedules(const kernel::Plan &plan, const Machine &machine);
/// The cheapest way to compute a plan's products.
Schedule chooseProductSchedule(const kernel::Plan &plan, const Machine &machine);
/// Of the busiest of `threads` threads.
double estimateProducts(const ProductLayout &layout, unsigned threads);

} // namespace thunder::cpu
