#pragma once

#include <cstddef>

#define THUNDER_RUNTIME_API __attribute__((visibility("default")))

namespace thunder::runtime {

/// The bytes of freed blocks that are kept so that later calls take no page faults.
THUNDER_RUNTIME_API size_t cachedBytes();
/// Hands those blocks back to the system. That also happens when the last program dies.
THUNDER_RUNTIME_API void emptyCache();

} // namespace thunder::runtime
