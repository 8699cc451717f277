// What GPU kernels that are compiled for the host and the emulator agree on. It depends on neither
// MLIR nor libtorch. Every field is one 64-bit word.

#pragma once

#include <cstdint>

namespace thunder::abi {

inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kMaxBlockThreads = 1024;
inline constexpr int64_t kMaxClusterBlocks = 8;
/// The stack that a kernel's own frame may take.
inline constexpr int64_t kMaxEmulatedFrame = 448 << 10;

/// A kernel's special registers, which it reads on entry, and its way to everything outside it.
/// `site` tells the kernel's barriers and shuffles apart. A hook that finds a fault never returns.
struct EmulatorHooks {
  int64_t thread;
  int64_t block;
  int64_t threads;
  int64_t blocks;
  /// These check an access, and give the place to make it at.
  void *(*load)(EmulatorHooks *, uint64_t address, uint64_t bytes, uint64_t alignment);
  void *(*store)(EmulatorHooks *, uint64_t address, uint64_t bytes, uint64_t alignment);
  void (*barrier)(EmulatorHooks *, int32_t site);
  int32_t (*shuffleXor)(EmulatorHooks *, int32_t site, int32_t value, int32_t laneMask);
  void (*failAssert)(EmulatorHooks *, const char *message);
  /// The two halves of a cluster's barrier. An arrival that does not release orders no memory.
  void (*clusterArrive)(EmulatorHooks *, int32_t site, int32_t releases);
  void (*clusterWait)(EmulatorHooks *, int32_t site);
};

struct SharedArray {
  const char *name;
  /// 0 for the dynamic shared memory, whose size the launch gives.
  int64_t bytes;
  int64_t alignment;
};

/// Kernels see each shared array in the middle of a window of addresses that no host memory has,
/// so that no overrun reaches another array.
inline constexpr uint64_t kFirstSharedWindow = uint64_t(1) << 62;
inline constexpr uint64_t kSharedWindowBytes = uint64_t(1) << 40;

/// The block of rank `r` in the cluster has its windows `r + 1` times this much further on.
inline constexpr uint64_t kRankStride = uint64_t(1) << 56;

/// The address of a kernel's shared array. It has the declared alignment, and no more.
constexpr uint64_t sharedAddress(uint64_t array, uint64_t alignment) {
  return kFirstSharedWindow + array * kSharedWindowBytes + kSharedWindowBytes / 2 + alignment;
}

/// What the symbol with a kernel's name holds.
struct EmulatedKernel {
  /// Runs one thread.
  void (*run)(EmulatorHooks *, const int64_t *arguments);
  const char *name;
  int64_t parameters;
  int64_t maxThreads;
  int64_t sharedArrayCount;
  const SharedArray *sharedArrays;
};

/// Set in `parameters` if the symbol holds a `ClusteredKernel`. An emulator that knows no clusters
/// then refuses every launch.
inline constexpr int64_t kIsClustered = int64_t(1) << 32;

struct ClusteredKernel {
  EmulatedKernel kernel;
  int64_t clusterBlocks;
};

} // namespace thunder::abi
