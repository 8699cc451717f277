// Stands in for PyTorch's CUDA library: its current device and stream, and an allocator whose
// "device" memory is the host's.

#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

namespace thunder::test {

/// What a stream's capture holds.
struct FakeCapture {
  std::vector<std::function<void()>> work;
  /// As in a pool of the caching allocator's, this memory outlives the tensors that had it.
  std::vector<std::shared_ptr<void>> memory;
};

struct FakeDevice {
  c10::DeviceIndex current = 0;
  /// Of every device. Null is the default stream.
  void *stream = nullptr;
  FakeCapture *capture = nullptr;
  /// The bytes of each allocation.
  std::vector<size_t> allocations;
};

/// Each thread has its own.
FakeDevice &fakeDevice();

/// Runs work of the device's at once, or leaves it to the capture that is under way.
void enqueue(std::function<void()> work);

/// A copy of a CPU tensor, with its strides.
at::Tensor onDevice(const at::Tensor &tensor, c10::DeviceIndex device = 0);
/// The same memory as a CPU tensor.
at::Tensor onHost(const at::Tensor &tensor);

} // namespace thunder::test
