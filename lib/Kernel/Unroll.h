#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::kernel {

/// Has each iteration compute `factor` neighbours along a kept `axis`, whose extent it divides.
/// They share the nodes that are the same for all. An axis that is used up is removed.
void unrollKeptAxis(Plan &plan, unsigned axis, int64_t factor);

/// Has each iteration of an ordered plan with narrow products take several of their long
/// dimension's positions, so that the work on the narrow factor is shared among them.
void shareNarrowFactor(Plan &plan);

} // namespace thunder::kernel
