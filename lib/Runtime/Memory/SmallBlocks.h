#pragma once

#include <c10/core/Allocator.h>

namespace thunder::runtime {

inline constexpr size_t kSmallBlockLimit = size_t(64) << 10;

/// For fewer bytes than that limit. malloc has no fast path for aligned memory, so each thread
/// keeps the blocks that it frees.
c10::DataPtr allocateSmallBlock(size_t bytes);
/// Those of the calling thread.
void releaseSmallBlocks();

} // namespace thunder::runtime
