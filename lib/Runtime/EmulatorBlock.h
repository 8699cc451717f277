#pragma once

#include "EmulatorFibers.h"
#include "EmulatorMemory.h"
#include "EmulatorOrder.h"

namespace thunder::runtime::emulator {

/// Runs blocks of one launch, one after another, on the calling thread. A warp runs all the way to
/// its next barrier before another starts, and a lane all the way to its next shuffle: as far apart
/// as a GPU may let them drift.
class BlockRunner : private abi::EmulatorHooks {
public:
  BlockRunner(const EmulatedLaunch &launch, Order order);

  /// Throws at the first fault, after which the runner is of no more use.
  void run(int64_t number);

private:
  enum class State : uint8_t { Unstarted, Ready, AtShuffle, AtBarrier, Exited, Faulted };

  struct Thread {
    State state = State::Unstarted;
    int32_t site = 0;
    /// What it offers to a shuffle, from which lane it takes, and what it got.
    int32_t offered = 0;
    int32_t laneMask = 0;
    int32_t received = 0;
    size_t stack = 0;
    Continuation continuation = nullptr;

    std::string whereabouts() const;
  };

  // On the host thread's own stack.
  void runWarp(int64_t first);
  void resume(int64_t number);
  /// Whether the `count` threads from `first` wait in `state`. All must, at one site, or none.
  bool allWait(int64_t first, int64_t count, State state) const;
  [[noreturn]] void raise(int64_t number, const std::string &cause) const;

  // On a fiber. A fault abandons its stack, so these keep nothing there that needs destroying.
  static void runThread(void *runner);
  static BlockRunner &runnerOf(EmulatorHooks *hooks) { return static_cast<BlockRunner &>(*hooks); }
  void suspend(State state, int32_t site = 0);
  void *access(uint64_t address, uint64_t bytes, uint64_t alignment, bool isStore);

  const abi::EmulatedKernel &kernel;
  const int64_t *arguments;
  Order order;
  Memory memory;
  std::vector<Thread> members;
  std::vector<int32_t> warps;
  /// The last one freed is used next, so a kernel that never waits stays on one warm stack.
  std::vector<size_t> freeStacks;
  Continuation scheduler = nullptr;
  const char *failedAssert = nullptr;
};

} // namespace thunder::runtime::emulator
