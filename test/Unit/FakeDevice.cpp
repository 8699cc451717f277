#include "FakeDevice.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <cstring>

namespace thunder::test {
namespace {

struct Backend final : c10::impl::NoOpDeviceGuardImpl<c10::kCUDA> {
  c10::Device getDevice() const override { return {c10::kCUDA, fakeDevice().current}; }
  void *getStreamNativeHandle(c10::Stream) const override { return fakeDevice().stream; }
};

at::Tensor emptyStrided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                        std::optional<c10::ScalarType> dtype, std::optional<c10::Layout>,
                        std::optional<c10::Device> device, std::optional<bool>) {
  struct Allocator final : c10::Allocator {
    c10::DataPtr allocate(size_t bytes) override {
      fakeDevice().allocations.push_back(bytes);
      void *data = std::malloc(bytes + 1);
      if (!fakeDevice().capture)
        return {data, data, std::free, device};
      fakeDevice().capture->memory.emplace_back(data, std::free);
      return {data, device};
    }
    void copy_data(void *to, const void *from, size_t bytes) const override {
      default_copy_data(to, from, bytes);
    }

    c10::Device device = c10::kCUDA;
  };
  thread_local Allocator allocator;
  allocator.device = *device;
  at::Tensor tensor = at::detail::empty_strided_generic(
      sizes, strides, &allocator, c10::DispatchKeySet(c10::DispatchKey::CUDA), *dtype);
  if (size_t bytes = tensor.storage().nbytes();
      bytes > 0 && at::globalContext().deterministicAlgorithms() &&
      at::globalContext().deterministicFillUninitializedMemory())
    enqueue([data = tensor.data_ptr(), bytes] { std::memset(data, 0xFF, bytes); });
  return tensor;
}

at::Tensor &copy(at::Tensor &to, const at::Tensor &from, bool) {
  enqueue([to = onHost(to), from = onHost(from)] { to.copy_(from); });
  return to;
}

} // namespace

C10_REGISTER_GUARD_IMPL(CUDA, Backend);

TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  library.impl("empty_strided", emptyStrided);
  library.impl("copy_", copy);
}

FakeDevice &fakeDevice() {
  thread_local FakeDevice state;
  return state;
}

void enqueue(std::function<void()> work) {
  if (FakeCapture *capture = fakeDevice().capture)
    capture->work.push_back(std::move(work));
  else
    work();
}

at::Tensor onDevice(const at::Tensor &tensor, c10::DeviceIndex device) {
  return at::empty_strided(tensor.sizes(), tensor.strides(),
                           tensor.options().device(c10::kCUDA, device))
      .copy_(tensor);
}

at::Tensor onHost(const at::Tensor &tensor) {
  return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(),
                       at::dtype(tensor.dtype()));
}

} // namespace thunder::test
