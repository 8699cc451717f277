#include "KernelLibrary.h"

#include <c10/util/Exception.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/error.h>

#include <atomic>
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

namespace thunder::runtime {
namespace {

/// `dlopen` returns the library that it loaded under the same path before, and descriptors get
/// reused. So each path spells a serial number, in binary, with steps that lead nowhere.
std::string uniquePath(int descriptor) {
  static std::atomic<uint64_t> serial = 0;
  std::string path = "/proc/self/fd/";
  for (uint64_t bits = ++serial; bits != 0; bits >>= 1)
    path += bits & 1 ? "./" : "/";
  return path + std::to_string(descriptor);
}

void writeAll(int descriptor, std::span<const uint8_t> bytes) {
  while (!bytes.empty()) {
    ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR)
      continue;
    TORCH_CHECK(written > 0, "cannot store the program's kernels: ", c10::utils::str_error(errno));
    bytes = bytes.subspan(written);
  }
}

} // namespace

KernelLibrary::KernelLibrary(std::span<const uint8_t> binary) {
  int descriptor = memfd_create("thunder-kernels", MFD_CLOEXEC);
  TORCH_CHECK(descriptor >= 0,
              "cannot store the program's kernels: ", c10::utils::str_error(errno));
  auto closeDescriptor = c10::make_scope_exit([&] { close(descriptor); });
  writeAll(descriptor, binary);
  handle = dlopen(uniquePath(descriptor).c_str(), RTLD_NOW | RTLD_LOCAL);
  TORCH_CHECK(handle, "cannot load the program's kernels: ", dlerror());
}

KernelLibrary::~KernelLibrary() { dlclose(handle); }

void *KernelLibrary::symbol(const char *name) const {
  void *function = dlsym(handle, name);
  TORCH_CHECK(function, "the program's machine code has no kernel '", name, "'");
  return function;
}

} // namespace thunder::runtime
