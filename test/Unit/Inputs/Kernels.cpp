// Kernels written against the ABI, so that launching is tested apart from code generation. Each
// takes one operand and gives one result.

#include "thunder/Runtime/KernelAbi.h"

namespace {

using thunder::abi::Fault;

enum Position : uint8_t { Operand, Result, Workspace, FirstSymbol };

template <typename T>
T *buffer(const int64_t *arguments, Position position) {
  return reinterpret_cast<T *>(arguments[position]); // NOLINT(performance-no-int-to-ptr)
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

void twice(int64_t begin, int64_t end, const int64_t *arguments, void *, Fault *) {
  for (int64_t i = begin; i < end; ++i)
    buffer<float>(arguments, Result)[i] = 2 * buffer<float>(arguments, Operand)[i];
}

/// Copies the operand to the workspace, by way of the thread's scratch memory.
void stage(int64_t begin, int64_t end, const int64_t *arguments, void *scratch, Fault *) {
  auto *held = static_cast<volatile float *>(scratch);
  for (int64_t i = begin; i < end; ++i) {
    *held = buffer<float>(arguments, Operand)[i];
    buffer<float>(arguments, Workspace)[i] = *held;
  }
}

/// Reverses the workspace, whose length is the first symbol.
void reverse(int64_t begin, int64_t end, const int64_t *arguments, void *, Fault *) {
  for (int64_t i = begin; i < end; ++i)
    buffer<float>(arguments, Result)[i] =
        buffer<float>(arguments, Workspace)[arguments[FirstSymbol] - 1 - i];
}

/// Reports each element that is not zero as a fault of that kind.
void fail(int64_t begin, int64_t end, const int64_t *arguments, void *, Fault *fault) {
  for (int64_t i = begin; i < end; ++i)
    if (auto kind = int64_t(buffer<float>(arguments, Operand)[i]))
      *fault = {thunder::abi::FaultKind(kind), 7, 6, 0};
}
}
#pragma GCC visibility pop
