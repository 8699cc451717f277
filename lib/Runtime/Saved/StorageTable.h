// Where a saved program's weights lie in its file.

#pragma once

#include "thunder/Runtime/Manifest_generated.h"
#include "thunder/Runtime/SavedProgram.h"

namespace thunder::runtime {

inline constexpr uint64_t kStorageAlignment = 64;

/// Lays out each storage once, however many weights and variants lie in it.
class StorageTable {
public:
  /// Fills in the manifest's storages.
  StorageTable(const SavedProgram &saved, format::ManifestT &manifest);

  /// Those of the program, or of a variant.
  std::vector<std::unique_ptr<format::WeightT>> describe(const Weights &weights) const;

  /// What the file holds, in the manifest's order.
  std::vector<c10::Storage> storages;

private:
  uint32_t append(const c10::Storage &storage, format::ManifestT &manifest);

  std::map<const c10::StorageImpl *, uint32_t> numbers;
};

at::Tensor mapWeight(const format::Weight &stored, const std::vector<c10::Storage> &storages);
/// Copies the pieces into new memory.
c10::Storage spreadOut(const format::SpreadStorage &stored,
                       const std::vector<c10::Storage> &storages);

} // namespace thunder::runtime
