// The start of a saved program's file (docs/reference/file-format.md).

#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace thunder::runtime {

static_assert(std::endian::native == std::endian::little);

struct FileHeader {
  static constexpr std::string_view kMagic = "\x89THUNDER";
  static constexpr uint64_t kVersion = 2;
  /// A file with no spread storage has this one, so that older releases open it.
  static constexpr uint64_t kFirstVersion = 1;
  static constexpr uint64_t kPageBytes = 4096;

  uint64_t weightsOffset() const {
    return (sizeof(FileHeader) + manifestBytes + kPageBytes - 1) / kPageBytes * kPageBytes;
  }

  char magic[kMagic.size()];
  uint64_t version;
  uint64_t fileBytes;
  /// The manifest follows the header.
  uint64_t manifestBytes;
  uint64_t manifestChecksum;
  /// Of all that follows the manifest.
  uint64_t weightsChecksum;
};

class Checksum {
public:
  Checksum() { XXH3_64bits_reset(&state); }
  Checksum &add(std::string_view bytes) {
    XXH3_64bits_update(&state, bytes.data(), bytes.size());
    return *this;
  }
  uint64_t value() const { return XXH3_64bits_digest(&state); }

private:
  XXH3_state_t state{};
};

} // namespace thunder::runtime
