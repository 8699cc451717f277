#include "Tensors.h"

#include "BlockCache.h"

#include <ATen/Context.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DeviceGuard.h>

namespace thunder::runtime {
namespace {

bool ownsBufferOn(const at::Tensor &tensor, c10::Device device) {
  return ownsBuffer(tensor, 1) && tensor.device() == device && tensor.storage_offset() == 0;
}

at::Tensor allocateWith(c10::Allocator &allocator, size_t bytes, const Geometry &geometry,
                        caffe2::TypeMeta dtype) {
  return tensorOver(c10::Storage(c10::Storage::use_byte_size_t(), bytes, allocator.allocate(bytes),
                                 &allocator, /*resizable=*/true),
                    geometry, dtype);
}

at::Tensor allocateOnDevice(const Geometry &geometry, caffe2::TypeMeta dtype, c10::Device device) {
  at::TensorOptions options = at::dtype(dtype).device(device);
  if (!at::globalContext().deterministicAlgorithms())
    return at::empty_strided(geometry.sizes, geometry.strides, options);
  // In this mode PyTorch launches a fill for each new tensor. A CUDA graph would repeat that at
  // each replay, over the inputs that were copied in.
  at::Tensor nothing = at::empty_strided({0}, {1}, options);
  c10::DeviceGuard guard(device);
  return allocateWith(*nothing.storage().allocator(),
                      storageBytes(geometry.sizes, geometry.strides, 0, dtype.itemsize()), geometry,
                      dtype);
}

} // namespace

Geometry::Geometry(const TensorType &type, const Sizes &values) {
  sizes.resize_for_overwrite(type.sizes.size());
  strides.resize_for_overwrite(type.sizes.size());
  for (size_t dim = 0; dim < type.sizes.size(); ++dim) {
    sizes[dim] = values[type.sizes[dim]];
    strides[dim] = values[type.strides[dim]];
  }
}

Geometry::Geometry(const at::Tensor &tensor)
    : sizes(tensor.sizes().begin(), tensor.sizes().end()),
      strides(tensor.strides().begin(), tensor.strides().end()) {}

size_t storageBytes(c10::IntArrayRef sizes, c10::IntArrayRef strides, int64_t offset,
                    size_t elementBytes) {
  bool isEmpty = false;
  bool isInvalid = offset < 0;
  int64_t last = offset;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    TORCH_CHECK(sizes[dim] >= 0, "Trying to create tensor with negative dimension ", sizes[dim],
                ": ", sizes);
    isEmpty |= sizes[dim] == 0;
    int64_t reach = 0;
    isInvalid |= strides[dim] < 0 || __builtin_mul_overflow(sizes[dim] - 1, strides[dim], &reach) ||
                 __builtin_add_overflow(last, reach, &last);
  }
  if (isEmpty)
    return 0;
  int64_t bytes = 0;
  TORCH_CHECK(!isInvalid && !__builtin_mul_overflow(uint64_t(last) + 1, elementBytes, &bytes),
              "no storage can hold sizes ", sizes, " with strides ", strides, " at offset ",
              offset);
  return bytes;
}

bool isPlain(const at::Tensor &tensor) {
  using enum c10::DispatchKey;
  constexpr c10::DispatchKeySet wrappers({Python, NestedTensor, Quantized, Functionalize, Batched,
                                          FuncTorchBatched, FuncTorchGradWrapper});
  return !tensor.key_set().has_any(wrappers) && tensor.layout() == c10::kStrided &&
         tensor.has_storage();
}

bool ownsBuffer(const at::Tensor &tensor, size_t references) {
  // A storage that cannot be resized borrows its memory, from a file or from NumPy for example.
  return tensor.use_count() == references && tensor.weak_use_count() == 1 && isPlain(tensor) &&
         !hasLazyValues(tensor) && tensor.storage().unique() && tensor.storage().resizable();
}

bool isOn(const at::Tensor &tensor, c10::Device device) {
  return tensor.device().type() == device.type() &&
         (device.is_cpu() || !device.has_index() || tensor.device() == device);
}

bool liesWithinStorage(const at::Tensor &tensor) {
  return tensor._is_zerotensor() ||
         storageBytes(tensor.sizes(), tensor.strides(), tensor.storage_offset(),
                      tensor.itemsize()) <= tensor.storage().nbytes();
}

bool hasStrides(const at::Tensor &tensor, const Geometry &geometry) {
  c10::IntArrayRef strides = tensor.strides();
  for (size_t dim = 0; dim < strides.size(); ++dim)
    if (strides[dim] != geometry.strides[dim] && geometry.sizes[dim] != 1)
      return tensor.numel() == 0;
  return true;
}

at::Tensor tensorOver(c10::Storage storage, const Geometry &geometry, caffe2::TypeMeta dtype) {
  c10::DispatchKeySet keys(storage.device_type() == c10::kCPU ? c10::DispatchKey::CPU
                                                              : c10::DispatchKey::CUDA);
  auto impl = c10::make_intrusive<c10::TensorImpl>(std::move(storage), keys, dtype);
  impl->set_sizes_and_strides(c10::IntArrayRef(geometry.sizes), c10::IntArrayRef(geometry.strides));
  return at::Tensor(std::move(impl));
}

at::Tensor bytesOf(const c10::Storage &storage) {
  return tensorOver(storage, Geometry(int64_t(storage.nbytes())),
                    caffe2::TypeMeta::Make<uint8_t>());
}

at::Tensor allocate(const Geometry &geometry, caffe2::TypeMeta dtype, c10::Device device) {
  if (!device.is_cpu())
    return allocateOnDevice(geometry, dtype, device);
  size_t bytes = storageBytes(geometry.sizes, geometry.strides, 0, dtype.itemsize());
  return allocateWith(blockAllocator(), bytes, geometry, dtype);
}

at::Tensor takeOverOrAllocate(const at::Tensor &donor, const Geometry &geometry,
                              caffe2::TypeMeta dtype, c10::Device device) {
  if (!ownsBufferOn(donor, device) ||
      donor.storage().nbytes() !=
          storageBytes(geometry.sizes, geometry.strides, 0, dtype.itemsize()))
    return allocate(geometry, dtype, device);
  const c10::TensorImpl &impl = *donor.unsafeGetTensorImpl();
  bool servesAsItIs = impl.dtype() == dtype && impl.sizes().equals(geometry.sizes) &&
                      impl.strides().equals(geometry.strides) && !impl.autograd_meta() &&
                      !impl.is_wrapped_number() &&
                      donor.is_inference() == c10::InferenceMode::is_enabled();
  return servesAsItIs ? donor : tensorOver(donor.storage(), geometry, dtype);
}

at::Tensor makeView(const at::Tensor &base, const Geometry &geometry, int64_t offset) {
  const c10::TensorImpl &source = *base.unsafeGetTensorImpl();
  offset = int64_t(uint64_t(offset) + source.storage_offset());
  auto impl = c10::make_intrusive<c10::TensorImpl>(
      c10::TensorImpl::VIEW, c10::Storage(source.storage()), source.key_set(), source.dtype());
  impl->set_sizes_and_strides(c10::IntArrayRef(geometry.sizes), c10::IntArrayRef(geometry.strides),
                              offset);
  // Autograd then notices when a tensor changes whose view it saved.
  if (!base.is_inference())
    impl->set_version_counter(source.version_counter());
  at::Tensor view(std::move(impl));
  TORCH_CHECK(liesWithinStorage(view), "a view of sizes ", view.sizes(), " and strides ",
              view.strides(), " at offset ", offset, " is out of bounds for a storage of ",
              source.storage().nbytes(), " bytes");
  return view;
}

at::Tensor copyAs(const at::Tensor &tensor, const Geometry &geometry, caffe2::TypeMeta dtype) {
  at::Tensor copy = allocate(geometry, dtype, tensor.device());
  if (tensor._is_zerotensor())
    return copy.zero_();
  // `copy_` refuses to write an element twice.
  at::Tensor from = tensor;
  at::Tensor to = copy;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim)
    if (geometry.strides[dim] == 0 && geometry.sizes[dim] > 1) {
      from = from.narrow(dim, 0, 1);
      to = to.narrow(dim, 0, 1);
    }
  to.copy_(from);
  return copy;
}

} // namespace thunder::runtime
