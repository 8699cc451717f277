// The step that runs a generated kernel: it allocates, and packs the arguments.

#include "Kernels.h"
#include "ProfilerRanges.h"
#include "Runtime/Load/Loader.h"
#include "Step.h"

#include "thunder/Runtime/KernelAbi.h"

#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace thunder::runtime {
namespace {

class LaunchStep final : public Step {
public:
  LaunchStep(const format::Launch &launch, Loader &loader);

  void run(Frame &frame) const override {
    inProfilerRange(label, [&] { launch(frame); });
  }

private:
  struct Result {
    uint32_t slot;
    TensorType type;
    std::optional<uint32_t> donor;
    std::optional<uint32_t> destination;
    std::optional<int64_t> arenaOffset;
  };

  c10::Device chooseDevice() const;
  at::Tensor makeResult(const Result &result, c10::Device device, Frame &frame) const;
  void launch(Frame &frame) const;

  std::string label;
  c10::SmallVector<uint32_t, 8> operands;
  c10::SmallVector<Result, 1> results;
  std::unique_ptr<Kernel> kernel;
  format::Target target;
  std::vector<uint32_t> symbols;
  uint32_t workspace;
  int64_t arenaBytes;
};

LaunchStep::LaunchStep(const format::Launch &launch, Loader &loader)
    : label(launch.label()->str()), operands(loader.slots(launch.operands())),
      arenaBytes(loader.arenaBytes()) {
  const format::Kernel &code = loader.kernel(launch.kernel());
  kernel = loadKernel(code, loader);
  target = code.target();
  symbols = loader.sizes(code.symbols());
  workspace = loader.size(code.workspace());
  bool isCuda = target == format::Target::Cuda;
  for (const format::KernelResult *stored : elements(launch.results())) {
    Result &result =
        results.emplace_back(Result{loader.slot(stored->slot()), loader.type(stored->type())});
    expectIntact(result.type.device.type() == (isCuda ? c10::kCUDA : c10::kCPU) &&
                     result.type.device == results.front().type.device,
                 "a kernel has a result on another device");
    if (stored->donor() >= 0)
      result.donor = loader.slot(stored->donor());
    if (int64_t offset = stored->arena_offset(); offset >= 0) {
      Geometry geometry = loader.staticGeometry(result.type);
      size_t bytes =
          storageBytes(geometry.sizes, geometry.strides, 0, result.type.dtype.itemsize());
      expectIntact(!isCuda && offset % int64_t(abi::kAlignment) == 0 && offset <= arenaBytes &&
                       bytes <= size_t(arenaBytes - offset),
                   "a kernel has a result outside the arena");
      result.arenaOffset = offset;
    }
    if (stored->destination() >= 0) {
      result.destination = loader.slot(stored->destination());
      expectIntact(std::ranges::count(operands, *result.destination) > 0,
                   "a kernel writes to what is not its operand");
    }
  }
  expectIntact(!isCuda || !results.empty(), "a GPU kernel has no result");
}

c10::Device LaunchStep::chooseDevice() const {
  if (target != format::Target::Cuda)
    return c10::kCPU;
  c10::Device declared = results.front().type.device;
  return declared.has_index() ? declared : c10::impl::getDeviceGuardImpl(c10::kCUDA)->getDevice();
}

at::Tensor LaunchStep::makeResult(const Result &result, c10::Device device, Frame &frame) const {
  if (result.destination) {
    const at::Tensor &tensor = frame.slots[*result.destination].toTensor();
    return hasLazyValues(tensor) ? copyAs(tensor, Geometry(tensor), tensor.dtype()) : tensor;
  }
  Geometry geometry(result.type, frame.sizes);
  if (result.arenaOffset && frame.usesArena) {
    if (!frame.arena)
      frame.arena =
          allocate(Geometry(arenaBytes), caffe2::TypeMeta::Make<uint8_t>(), device).storage();
    at::Tensor placed = tensorOver(frame.arena, geometry, result.type.dtype);
    placed.unsafeGetTensorImpl()->set_storage_offset(*result.arenaOffset /
                                                     int64_t(result.type.dtype.itemsize()));
    return placed;
  }
  if (result.donor && frame.slots[*result.donor].isTensor())
    return takeOverOrAllocate(frame.slots[*result.donor].toTensor(), geometry, result.type.dtype,
                              device);
  return allocate(geometry, result.type.dtype, device);
}

void LaunchStep::launch(Frame &frame) const {
  c10::Device device = chooseDevice();
  c10::SmallVector<int64_t, 32> arguments;
  std::vector<ByteRange> ranges;
  auto pass = [&](const at::Tensor &tensor, const void *data) {
    arguments.push_back(reinterpret_cast<int64_t>(data));
    if (target == format::Target::Emulator)
      ranges.push_back(
          {data, int64_t(storageBytes(tensor.sizes(), tensor.strides(), 0, tensor.itemsize()))});
  };

  // These may die while a GPU still runs the kernel: PyTorch's allocator hands their memory only
  // to later work on the same stream.
  c10::SmallVector<at::Tensor, 2> temporaries;
  for (uint32_t slot : operands) {
    const at::Tensor *operand = &frame.slots[slot].toTensor();
    TORCH_CHECK(device.is_cpu() ? operand->is_cpu() : operand->device() == device, label,
                " runs on ", device, ", but has an operand on ", operand->device());
    if (hasLazyValues(*operand))
      operand = &temporaries.emplace_back(copyAs(*operand, Geometry(*operand), operand->dtype()));
    pass(*operand, operand->const_data_ptr());
  }
  for (const Result &result : results) {
    at::Tensor tensor = makeResult(result, device, frame);
    pass(tensor, tensor.mutable_data_ptr());
    frame.slots[result.slot] = std::move(tensor);
  }
  if (int64_t bytes = frame.sizes[workspace]; bytes > 0) {
    const at::Tensor &memory = temporaries.emplace_back(
        allocate(Geometry(bytes), caffe2::TypeMeta::Make<uint8_t>(), device));
    pass(memory, memory.mutable_data_ptr());
  } else {
    arguments.push_back(0);
  }
  for (uint32_t symbol : symbols)
    arguments.push_back(frame.sizes[symbol]);
  kernel->run({frame.sizes, device, arguments, ranges});
  for (const Result &result : results)
    if (result.destination && hasLazyValues(frame.slots[*result.destination].toTensor())) {
      c10::IValue &written = frame.slots[result.slot];
      written = frame.slots[*result.destination].toTensor().copy_(written.toTensor());
    }
}

} // namespace

std::unique_ptr<Step> loadStep(const format::Launch &launch, Loader &loader) {
  return std::make_unique<LaunchStep>(launch, loader);
}

} // namespace thunder::runtime
