// How a plan walks memory.

#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::kernel {

/// Whether steps along `axis` skip elements.
bool isStrided(const Plan &plan, const Expr &offset, unsigned axis);
/// Those that no branch or index guards, and that may therefore be loaded ahead of their use.
SmallVector<NodeId> unguardedLoads(const Plan &plan);
/// The loads that are contiguous along `tileAxis` and not along the last axis.
SmallVector<NodeId> transposedLoads(const Plan &plan, unsigned tileAxis);
/// The axis that makes tiles with the last one, if an elementwise plan gains from them.
std::optional<unsigned> tileAxisOf(const Plan &plan);
/// In bytes, where a write counts for more than a read.
double memoryTraffic(const Plan &plan);

/// Whether the kernel stays right if `store` writes to the memory of an input of the output's
/// layout.
bool canStoreOver(const Plan &plan, const Store &store, unsigned input);
/// Flattened pairs of an output and an input that may be one buffer, provided that each step of a
/// pass loads all that it needs before it stores.
SmallVector<int64_t> safeOverwrites(const Plan &plan);

} // namespace thunder::kernel
