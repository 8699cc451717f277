#pragma once

#include <c10/core/Allocator.h>

namespace thunder::runtime {

/// For CPU memory. malloc hands large blocks back to the system, so each call would fault their
/// pages in again; this takes them from a cache of freed blocks instead.
c10::Allocator &blockAllocator();

/// Freed blocks are kept only while one of these exists.
class BlockCacheUser {
public:
  BlockCacheUser();
  BlockCacheUser(const BlockCacheUser &) = delete;
  BlockCacheUser &operator=(const BlockCacheUser &) = delete;
  ~BlockCacheUser();
};

} // namespace thunder::runtime
