#pragma once

#include "thunder/Runtime/Emulator.h"
#include "thunder/Runtime/EmulatorAbi.h"

#include <string>
#include <vector>

namespace thunder::runtime::emulator {

struct Access {
  uint64_t address;
  uint64_t bytes;
  uint64_t alignment;
  bool isStore;
  int16_t thread;
};

/// The memory that one block at a time sees: the launch's buffers and the block's shared arrays.
class Memory {
public:
  Memory(const abi::EmulatedKernel &kernel, std::span<const ByteRange> buffers);

  /// Poisons the shared arrays.
  void beginBlock();
  /// Orders all earlier accesses before all later ones.
  void passBarrier() { ++interval; }
  /// Where the bytes are. Null if the access is wrong, and then `fault` says why.
  void *locate(const Access &access);

  const std::string &fault() const { return lastFault; }

private:
  static constexpr int16_t kNobody = -1;

  /// Who has used one byte of shared memory since the barrier that began `interval`.
  struct Users {
    uint32_t interval = 0;
    int16_t writer = kNobody;
    /// Two are enough to have one that differs from any later writer.
    int16_t readers[2] = {kNobody, kNobody};

    /// Notes the access, and gives a thread that it races with, or `kNobody`.
    int16_t add(const Access &access);
  };

  struct SharedArray {
    const abi::SharedArray &declared;
    std::vector<uint8_t> bytes;
    std::vector<Users> users;
  };

  void *locateGlobal(const Access &access);
  void *locateShared(const Access &access, size_t number);
  /// These describe the fault and give null.
  [[gnu::cold]] void *refuseGlobal(const Access &access, const char *problem);
  [[gnu::cold]] void *refuseShared(const Access &access, size_t number, const std::string &problem);

  std::span<const ByteRange> buffers;
  std::vector<SharedArray> arrays;
  uint32_t interval = 0;
  std::string lastFault;
};

} // namespace thunder::runtime::emulator
