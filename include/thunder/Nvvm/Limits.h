#pragma once

#include <cstddef>

namespace thunder::nvvm {

/// A kernel's parameters take 8 bytes each, and at most 4 KB in all.
inline constexpr size_t kMaxParameters = 512;

} // namespace thunder::nvvm
