#pragma once

#include "thunder/Dialect/Types.h"

namespace thunder {

/// Memory that one value after another uses, from its allocation to its last use.
struct Tenancy {
  unsigned begin;
  unsigned end;
  int64_t bytes;
  /// Whether only kernels see it, and its size is constant.
  bool mayJoin;
  /// In the arena, if it has joined.
  int64_t offset = -1;
};

/// Gives offsets to the tenancies that can share one allocation without raising the peak of all of
/// them, and returns that allocation's bytes. They are in the order of their beginnings.
int64_t planArena(llvm::MutableArrayRef<Tenancy> tenancies);

} // namespace thunder
