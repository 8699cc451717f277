#include "EmulatorMemory.h"

#include <c10/util/StringUtil.h>

#include <algorithm>

namespace thunder::runtime::emulator {
namespace {

/// A NaN in every floating-point type.
constexpr uint8_t kPoison = 0xFF;

bool isAligned(const Access &access) { return (access.address & (access.alignment - 1)) == 0; }

/// An offset below zero has wrapped around, and so does not fit either.
bool fits(const Access &access, uint64_t offset, uint64_t size) {
  return offset < size && access.bytes <= size - offset;
}

uint64_t offsetIn(const ByteRange &buffer, const Access &access) {
  return access.address - reinterpret_cast<uint64_t>(buffer.begin);
}

std::string describe(const Access &access) {
  return c10::str(access.isStore ? "store" : "load", " of ", access.bytes, " bytes (alignment ",
                  access.alignment, ")");
}

} // namespace

int16_t Memory::Users::add(const Access &access) {
  auto isOther = [&](int16_t thread) { return thread != kNobody && thread != access.thread; };
  if (isOther(writer))
    return writer;
  if (!access.isStore) {
    readers[isOther(readers[0]) ? 1 : 0] = access.thread;
    return kNobody;
  }
  writer = access.thread;
  return isOther(readers[0]) ? readers[0] : readers[1];
}

Memory::Memory(const abi::EmulatedKernel &kernel, std::span<const ByteRange> buffers)
    : buffers(buffers) {
  for (const abi::SharedArray &array : std::span(kernel.sharedArrays, kernel.sharedArrayCount))
    arrays.push_back({array, std::vector<uint8_t>(array.bytes), std::vector<Users>(array.bytes)});
}

void Memory::beginBlock() {
  for (SharedArray &array : arrays)
    std::ranges::fill(array.bytes, kPoison);
  passBarrier();
}

void *Memory::locate(const Access &access) {
  uint64_t window = (access.address - abi::kFirstSharedWindow) / abi::kSharedWindowBytes;
  return window < arrays.size() ? locateShared(access, window) : locateGlobal(access);
}

void *Memory::locateGlobal(const Access &access) {
  for (const ByteRange &buffer : buffers) {
    uint64_t offset = offsetIn(buffer, access);
    if (!fits(access, offset, buffer.size))
      continue;
    if (!isAligned(access))
      return refuseGlobal(access, "misaligned");
    return static_cast<char *>(const_cast<void *>(buffer.begin)) + offset;
  }
  return refuseGlobal(access, "out-of-bounds");
}

void *Memory::locateShared(const Access &access, size_t number) {
  SharedArray &array = arrays[number];
  uint64_t offset = access.address - abi::sharedAddress(number, array.declared.alignment);
  if (!fits(access, offset, array.bytes.size()))
    return refuseShared(access, number, "out-of-bounds");
  if (!isAligned(access))
    return refuseShared(access, number, "misaligned");
  for (Users &users : std::span(array.users).subspan(offset, access.bytes)) {
    if (users.interval != interval)
      users = {.interval = interval};
    if (int16_t other = users.add(access); other != kNobody)
      return refuseShared(access, number,
                          c10::str("race with thread ", other, ": no barrier precedes this"));
  }
  return &array.bytes[offset];
}

void *Memory::refuseGlobal(const Access &access, const char *problem) {
  lastFault = c10::str(problem, " ", describe(access));
  auto distance = [&](const ByteRange &buffer) {
    uint64_t offset = offsetIn(buffer, access);
    return offset < uint64_t(buffer.size) ? 0 : std::min(offset - buffer.size + 1, -offset);
  };
  if (auto nearest = std::ranges::min_element(buffers, {}, distance); nearest != buffers.end())
    lastFault += c10::str(" at offset ", int64_t(offsetIn(*nearest, access)), " of buffer ",
                          nearest - buffers.begin(), ", which has ", nearest->size, " bytes");
  return nullptr;
}

void *Memory::refuseShared(const Access &access, size_t number, const std::string &problem) {
  const abi::SharedArray &array = arrays[number].declared;
  lastFault = c10::str(problem, " ", describe(access), " at offset ",
                       int64_t(access.address - abi::sharedAddress(number, array.alignment)),
                       " of shared array '", array.name, "', which has ", array.bytes,
                       " bytes and alignment ", array.alignment);
  return nullptr;
}

} // namespace thunder::runtime::emulator
