// Runs GPU kernels on the host, with checks, for tests on machines without a GPU.

#pragma once

#include "thunder/Runtime/Memory.h"

#include <cstdint>
#include <span>

namespace thunder::runtime {

/// Memory that a kernel may read and write.
struct ByteRange {
  const void *begin;
  int64_t size;
};

struct EmulatedLaunch {
  /// The address of the symbol with the kernel's name in the loaded `thunder.gpu_emulated`.
  const void *kernel;
  int64_t blocks;
  int64_t threads;
  /// One word for each of the kernel's parameters, as a GPU would get them.
  std::span<const int64_t> arguments;
  std::span<const ByteRange> ranges;
  /// Each block's dynamic shared memory: the size of the kernel's shared array of no bytes.
  int64_t sharedBytes = 0;
};

/// Runs the launch to its end. It is thread-safe. Throws a `c10::Error` that names the kernel, the
/// thread and the cause if a device assert fails, or if the launch or the kernel does what a GPU
/// forbids.
THUNDER_RUNTIME_API void emulate(const EmulatedLaunch &launch);

} // namespace thunder::runtime
