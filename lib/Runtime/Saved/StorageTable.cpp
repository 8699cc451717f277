#include "StorageTable.h"

#include "FileHeader.h"
#include "Runtime/Load/Loader.h"

#include <ATen/ops/empty.h>

namespace thunder::runtime {
namespace {

format::DType storedDType(c10::ScalarType dtype) {
  for (format::DType candidate : format::EnumValuesDType())
    if (loadDType(int64_t(candidate)) == dtype)
      return candidate;
  TORCH_CHECK(false, "a weight of dtype ", dtype, " cannot be saved");
}

std::unique_ptr<format::WeightT> describeLayout(const at::Tensor &weight, uint32_t storage) {
  auto described = std::make_unique<format::WeightT>();
  described->storage = storage;
  described->dtype = storedDType(weight.scalar_type());
  described->sizes = weight.sizes().vec();
  described->strides = weight.strides().vec();
  described->offset = weight.storage_offset();
  return described;
}

/// The distinct weights of one storage.
using Views = std::vector<at::Tensor>;

std::vector<Views> viewsByStorage(const SavedProgram &saved) {
  std::vector<Views> found;
  std::map<const c10::StorageImpl *, size_t> places;
  auto add = [&](const Weights &weights) {
    for (const auto &[position, weight] : weights) {
      TORCH_CHECK(isPlain(weight) && !hasLazyValues(weight) && !weight.is_conj() &&
                      !weight.is_meta() && liesWithinStorage(weight),
                  "the weight at position ", position, " is not a plain tensor with data");
      auto [place, isNew] =
          places.try_emplace(weight.storage().unsafeGetStorageImpl(), found.size());
      Views &views = isNew ? found.emplace_back() : found[place->second];
      if (std::ranges::none_of(views, [&tensor = weight](const at::Tensor &other) {
            return other.dtype() == tensor.dtype() && other.is_set_to(tensor);
          }))
        views.push_back(weight);
    }
  };
  add(saved.weights);
  for (const SavedProgram::Variant &variant : saved.variants)
    add(variant.weights);
  return found;
}

/// Such a storage cannot be mapped, so it has to save a page at least.
bool isWorthGathering(const Views &views) {
  size_t used = 0;
  for (const at::Tensor &view : views) {
    if (std::ranges::count(view.strides(), 0) > 0)
      return false;
    used += view.nbytes() + kStorageAlignment;
  }
  return used + FileHeader::kPageBytes <= views.front().storage().nbytes();
}

at::Tensor viewOf(const format::Weight &stored, const c10::Storage &storage) {
  Geometry geometry(0);
  auto sizes = elements(stored.sizes());
  auto strides = elements(stored.strides());
  geometry.sizes.clear();
  geometry.strides.clear();
  std::ranges::copy(sizes, std::back_inserter(geometry.sizes));
  std::ranges::copy(strides, std::back_inserter(geometry.strides));
  auto dtype = c10::scalarTypeToTypeMeta(loadDType(int64_t(stored.dtype())));
  expectIntact(sizes.size() == strides.size() && stored.offset() >= 0 &&
                   storageBytes(geometry.sizes, geometry.strides, stored.offset(),
                                dtype.itemsize()) <= storage.nbytes(),
               "a weight lies outside its storage");
  at::Tensor weight = tensorOver(storage, geometry, dtype);
  weight.unsafeGetTensorImpl()->set_storage_offset(stored.offset());
  return weight;
}

const c10::Storage &storageOf(const format::Weight &stored,
                              const std::vector<c10::Storage> &storages) {
  expectIntact(stored.storage() < storages.size(), "a weight lies outside its storage");
  return storages[stored.storage()];
}

} // namespace

StorageTable::StorageTable(const SavedProgram &saved, format::ManifestT &manifest) {
  std::vector<const c10::StorageImpl *> gathered;
  for (const Views &views : viewsByStorage(saved)) {
    const c10::Storage &storage = views.front().storage();
    if (saved.readsGaps || !isWorthGathering(views)) {
      numbers[storage.unsafeGetStorageImpl()] = append(storage, manifest);
      continue;
    }
    gathered.push_back(storage.unsafeGetStorageImpl());
    auto &spread =
        manifest.spread_storages.emplace_back(std::make_unique<format::SpreadStorageT>());
    spread->size = storage.nbytes();
    for (const at::Tensor &view : views) {
      at::Tensor elements = view.clone(at::MemoryFormat::Contiguous);
      spread->pieces.push_back(describeLayout(view, append(elements.storage(), manifest)));
    }
  }
  for (size_t i = 0; i < gathered.size(); ++i)
    numbers[gathered[i]] = storages.size() + i;
}

uint32_t StorageTable::append(const c10::Storage &storage, format::ManifestT &manifest) {
  std::vector<format::Storage> &places = manifest.storages;
  uint64_t end = places.empty() ? 0 : places.back().offset() + places.back().size();
  places.emplace_back((end + kStorageAlignment - 1) / kStorageAlignment * kStorageAlignment,
                      storage.nbytes());
  storages.push_back(storage);
  return storages.size() - 1;
}

std::vector<std::unique_ptr<format::WeightT>> StorageTable::describe(const Weights &weights) const {
  std::vector<std::unique_ptr<format::WeightT>> described;
  for (const auto &[position, weight] : weights) {
    described.push_back(
        describeLayout(weight, numbers.at(weight.storage().unsafeGetStorageImpl())));
    described.back()->parameter = position;
  }
  return described;
}

at::Tensor mapWeight(const format::Weight &stored, const std::vector<c10::Storage> &storages) {
  return viewOf(stored, storageOf(stored, storages));
}

c10::Storage spreadOut(const format::SpreadStorage &stored,
                       const std::vector<c10::Storage> &storages) {
  c10::Storage spread = at::empty({int64_t(stored.size())}, at::kByte).storage();
  for (const format::Weight *piece : elements(stored.pieces())) {
    at::Tensor view = viewOf(*piece, spread);
    const c10::Storage &source = storageOf(*piece, storages);
    expectIntact(source.nbytes() / view.itemsize() == size_t(view.numel()),
                 "a piece of a storage has the wrong size");
    view.copy_(tensorOver(source, Geometry(view.numel()), view.dtype()).view(view.sizes()));
  }
  return spread;
}

} // namespace thunder::runtime
