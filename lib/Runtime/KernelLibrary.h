#pragma once

#include <cstdint>
#include <span>

namespace thunder::runtime {

/// A shared object of generated kernels, loaded from memory.
class KernelLibrary {
public:
  explicit KernelLibrary(std::span<const uint8_t> binary);
  KernelLibrary(const KernelLibrary &) = delete;
  KernelLibrary &operator=(const KernelLibrary &) = delete;
  ~KernelLibrary();

  void *symbol(const char *name) const;

private:
  void *handle;
};

} // namespace thunder::runtime
