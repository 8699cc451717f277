#include "Arena.h"

#include "thunder/Runtime/KernelAbi.h"

#include <map>

namespace thunder {
namespace {

// The runtime's cache of blocks would not keep a much larger one.
constexpr int64_t kMostArenaBytes = int64_t(256) << 20;
// By so much, and a hundredth, the peak may rise.
constexpr int64_t kToleratedBytes = int64_t(64) << 10;

int64_t roomFor(int64_t bytes) {
  // Tensors of whole pages would otherwise compete for the same sets of the cache.
  constexpr int64_t kPage = 4096;
  return int64_t(llvm::alignTo(bytes, abi::kAlignment) +
                 (bytes >= kPage ? 5 * abi::kAlignment : 0));
}

/// Each tenancy of up to `largest` bytes takes the lowest gap that holds it.
int64_t place(llvm::MutableArrayRef<Tenancy> tenancies, int64_t largest) {
  std::map<int64_t, const Tenancy *> byOffset;
  int64_t top = 0;
  for (Tenancy &own : tenancies) {
    own.offset = -1;
    if (!own.mayJoin || own.bytes > largest)
      continue;
    own.offset = 0;
    for (auto other = byOffset.begin();
         other != byOffset.end() && other->first < own.offset + roomFor(own.bytes);)
      if (other->second->end < own.begin) {
        other = byOffset.erase(other);
      } else {
        own.offset = other->first + roomFor(other->second->bytes);
        ++other;
      }
    byOffset[own.offset] = &own;
    top = std::max(top, own.offset + roomFor(own.bytes));
  }
  return top;
}

/// The arena is held from its first tenancy to the end of the graph.
int64_t peakWith(ArrayRef<Tenancy> tenancies, int64_t arena) {
  std::map<unsigned, int64_t> changes;
  for (const Tenancy &own : tenancies) {
    changes[own.begin] += own.offset < 0 ? own.bytes : std::exchange(arena, 0);
    changes[own.end + 1] -= own.offset < 0 ? own.bytes : 0;
  }
  int64_t live = 0;
  int64_t peak = 0;
  for (int64_t change : llvm::make_second_range(changes))
    peak = std::max(peak, live += change);
  return peak;
}

} // namespace

int64_t planArena(llvm::MutableArrayRef<Tenancy> tenancies) {
  int64_t most = peakWith(tenancies, 0);
  most += most / 100 + kToleratedBytes;
  for (int64_t largest = kMostArenaBytes; largest > 0; largest /= 8) {
    int64_t bytes = place(tenancies, largest);
    if (llvm::count_if(tenancies, [](const Tenancy &own) { return own.offset >= 0; }) < 2)
      break;
    if (bytes <= kMostArenaBytes && peakWith(tenancies, bytes) <= most)
      return bytes;
  }
  return place(tenancies, -1);
}

} // namespace thunder
