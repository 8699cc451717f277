// Counts a GPU kernel's accesses to global memory on the emulator, at any size and with no memory.

#pragma once

#include "thunder/Runtime/Memory.h"

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace thunder::runtime {

inline constexpr int64_t kSectorBytes = 32;

/// Addresses that nothing backs: loads give zeros, and stores are dropped.
struct SampledBuffer {
  int64_t address;
  int64_t bytes;
  /// It stays in the cache once it is there.
  bool isHeld;
};

struct SampledLaunch {
  const char *kernel;
  int64_t blocks;
  int64_t threads;
  int64_t sharedBytes;
  std::span<const int64_t> arguments;
  std::span<const SampledBuffer> buffers;
  /// A sector stays in the cache while each warp asks for this many bytes of buffers not held.
  int64_t reach;
};

/// The loads from one buffer or the stores to it, summed over the instructions of warps.
struct Flow {
  /// The distinct bytes that each asks for, by its width in a lane: 1, 2, 4, 8 and 16 bytes.
  std::array<int64_t, 5> usefulBytes{};
  /// The distinct sectors that each touches, and those of them that are not in the cache.
  int64_t sectors = 0;
  int64_t missedSectors = 0;
};

struct TrafficSample {
  /// How many were counted.
  int64_t blocks = 0;
  /// For each buffer.
  std::vector<Flow> loads;
  std::vector<Flow> stores;
};

class KernelLibrary;

/// A loaded `thunder.gpu_emulated`.
class THUNDER_RUNTIME_API EmulatedKernels {
public:
  explicit EmulatedKernels(std::span<const uint8_t> binary);

  /// Runs all blocks of a small launch, and else runs of neighbours from across the grid, whose
  /// first halves only fill the cache. Throws as `emulate` does.
  TrafficSample sampleTraffic(const SampledLaunch &launch) const;

private:
  std::shared_ptr<const KernelLibrary> library;
};

} // namespace thunder::runtime
