#include "BlockCache.h"

#include "Pages.h"
#include "SmallBlocks.h"

#include "thunder/Runtime/KernelAbi.h"
#include "thunder/Runtime/Memory.h"

#include <c10/core/CPUAllocator.h>

#include <array>
#include <bit>
#include <mutex>
#include <pthread.h>
#include <vector>

namespace thunder::runtime {
namespace {

constexpr size_t kMostCached = size_t(512) << 20;
/// Size classes peak at different moments, so a cache that never misses needs somewhat more than
/// the peak of live bytes. It may take a quarter more, and this much on top.
constexpr size_t kSlack = size_t(64) << 20;
/// Eight size classes for each power of two, so rounding up costs at most an eighth.
constexpr unsigned kClassBits = 3;
/// Addresses that are equal modulo this compete for a cache set, and a load waits for an unrelated
/// store. So each new block starts some cache lines further on.
constexpr size_t kAliasPeriod = 4096;
constexpr size_t kStagger = 5 * abi::kAlignment;

/// Lies just before the data, so that the data's address is all a deleter needs.
struct alignas(abi::kAlignment) Block {
  void *allocation;
  size_t capacity;
  size_t used = 0;
  uint64_t freedAt = 0;

  static size_t bytesFor(size_t capacity) { return capacity + sizeof(Block) + kAliasPeriod; }
  void *data() { return this + 1; }
  static Block *of(void *data) { return static_cast<Block *>(data) - 1; }
};

unsigned classShift(size_t bytes) { return std::bit_width(bytes) - 1 - kClassBits; }

size_t roundUpToClass(size_t bytes) {
  size_t step = size_t(1) << classShift(bytes);
  return (bytes + step - 1) & -step;
}

size_t classOf(size_t capacity) {
  unsigned shift = classShift(capacity);
  return (size_t(shift - 1) << kClassBits) + (capacity >> shift);
}

class BlockCache final : public c10::Allocator {
public:
  /// Never destroyed: tensors can outlive static objects.
  static BlockCache &get() {
    static auto *cache = new BlockCache;
    return *cache;
  }

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes < kSmallBlockLimit)
      return allocateSmallBlock(bytes);
    if (bytes > kMostCached)
      return c10::GetCPUAllocator()->allocate(bytes);
    void *data = acquire(bytes)->data();
    return {data, data, [](void *data) { get().release(Block::of(data)); }, c10::kCPU};
  }

  void copy_data(void *to, const void *from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  size_t cachedBytes() {
    std::scoped_lock lock(mutex);
    return cached;
  }

  void clear() {
    std::scoped_lock lock(mutex);
    forget();
  }

  void addUser() {
    std::scoped_lock lock(mutex);
    ++users;
  }

  void removeUser() {
    std::scoped_lock lock(mutex);
    if (--users == 0)
      forget();
  }

private:
  /// A child of `fork` must not inherit the lock from a thread that it does not have.
  BlockCache() {
    auto unlock = [] { get().mutex.unlock(); };
    pthread_atfork([] { get().mutex.lock(); }, unlock, unlock);
  }

  Block *acquire(size_t bytes) {
    size_t capacity = roundUpToClass(bytes);
    std::scoped_lock lock(mutex);
    Block *block = nullptr;
    if (std::vector<Block *> &blocks = freed[classOf(capacity)]; !blocks.empty()) {
      block = blocks.back();
      blocks.pop_back();
      cached -= capacity;
    } else {
      size_t needed = live + capacity;
      size_t highest = std::max(peak, needed);
      shrinkTo(highest + highest / 4 + kSlack - needed);
      block = createBlock(capacity);
    }
    live += capacity;
    peak = std::max(peak, live);
    block->used = bytes;
    report(block, int64_t(bytes));
    return block;
  }

  void release(Block *block) {
    std::scoped_lock lock(mutex);
    live -= block->capacity;
    report(block, -int64_t(block->used));
    block->freedAt = ++releases;
    freed[classOf(block->capacity)].push_back(block);
    cached += block->capacity;
    shrinkTo(users > 0 ? kMostCached : 0);
  }

  Block *createBlock(size_t capacity) {
    size_t bytes = Block::bytesFor(capacity);
    void *allocation = nullptr;
    try {
      allocation = allocatePages(bytes);
    } catch (const c10::Error &) {
      shrinkTo(0);
      allocation = allocatePages(bytes);
    }
    size_t padding = (++creations * kStagger - uintptr_t(allocation)) % kAliasPeriod;
    return new (static_cast<char *>(allocation) + padding) Block{allocation, capacity};
  }

  /// Gives up the blocks that have lain unused longest.
  void shrinkTo(size_t limit) {
    while (cached > limit) {
      auto &oldest = *std::ranges::min_element(freed, {}, [](const std::vector<Block *> &blocks) {
        return blocks.empty() ? UINT64_MAX : blocks.front()->freedAt;
      });
      cached -= oldest.front()->capacity;
      freePages(oldest.front()->allocation, Block::bytesFor(oldest.front()->capacity));
      oldest.erase(oldest.begin());
    }
  }

  void forget() {
    shrinkTo(0);
    releaseSmallBlocks();
    peak = live;
  }

  /// As PyTorch's own allocator does, it reports the bytes that were asked for.
  void report(Block *block, int64_t change) const {
    if (c10::memoryProfilingEnabled())
      c10::reportMemoryUsageToProfiler(block->data(), change, live, live + cached, c10::kCPU);
  }

  std::mutex mutex;
  /// By size class, the most recently freed last.
  std::array<std::vector<Block *>, size_t(std::bit_width(kMostCached)) << kClassBits> freed;
  size_t cached = 0;
  size_t live = 0;
  size_t peak = 0;
  size_t users = 0;
  uint64_t creations = 0;
  uint64_t releases = 0;
};

} // namespace

c10::Allocator &blockAllocator() { return BlockCache::get(); }

BlockCacheUser::BlockCacheUser() { BlockCache::get().addUser(); }
BlockCacheUser::~BlockCacheUser() { BlockCache::get().removeUser(); }

size_t cachedBytes() { return BlockCache::get().cachedBytes(); }
void emptyCache() { BlockCache::get().clear(); }

} // namespace thunder::runtime
