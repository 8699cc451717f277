#include "SmallBlocks.h"

#include "thunder/Runtime/KernelAbi.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include <array>
#include <utility>

namespace thunder::runtime {
namespace {

constexpr size_t kMostLinesKept = (size_t(4) << 20) / abi::kAlignment;

/// Lies just before the data.
struct alignas(abi::kAlignment) SmallBlock {
  size_t lines;
  SmallBlock *next = nullptr;
};

/// Has no destructor, since a tensor may die after its thread's other variables.
struct FreeLists {
  void release() {
    for (SmallBlock *&first : byLines)
      while (first)
        c10::free_cpu(std::exchange(first, first->next));
    lines = 0;
  }

  std::array<SmallBlock *, kSmallBlockLimit / abi::kAlignment + 2> byLines = {};
  size_t lines = 0;
  /// From the thread's first allocation to its end. A thread that only frees would hoard.
  bool keeps = false;
};

constinit thread_local FreeLists freeLists;

struct KeepsSmallBlocks {
  KeepsSmallBlocks() { freeLists.keeps = true; }
  KeepsSmallBlocks(const KeepsSmallBlocks &) = delete;
  KeepsSmallBlocks &operator=(const KeepsSmallBlocks &) = delete;
  ~KeepsSmallBlocks() {
    freeLists.keeps = false;
    freeLists.release();
  }
};

void freeSmallBlock(void *data) {
  SmallBlock *block = static_cast<SmallBlock *>(data) - 1;
  FreeLists &own = freeLists;
  if (!own.keeps)
    return c10::free_cpu(block);
  // Starting afresh gets rid of sizes that nobody asks for any more.
  if (own.lines + block->lines > kMostLinesKept)
    own.release();
  own.lines += block->lines;
  block->next = std::exchange(own.byLines[block->lines], block);
}

} // namespace

c10::DataPtr allocateSmallBlock(size_t bytes) {
  if (bytes == 0 || c10::memoryProfilingEnabled())
    return c10::GetCPUAllocator()->allocate(bytes);
  size_t lines = 1 + (bytes + abi::kAlignment - 1) / abi::kAlignment;
  FreeLists &own = freeLists;
  SmallBlock *block = own.byLines[lines];
  if (block) {
    own.byLines[lines] = block->next;
    own.lines -= lines;
  } else {
    thread_local KeepsSmallBlocks untilTheThreadEnds;
    block = new (c10::alloc_cpu(lines * abi::kAlignment)) SmallBlock{lines};
  }
  return {block + 1, block + 1, freeSmallBlock, c10::kCPU};
}

void releaseSmallBlocks() { freeLists.release(); }

} // namespace thunder::runtime
