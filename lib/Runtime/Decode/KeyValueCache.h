#pragma once

#include "thunder/Runtime/SavedProgram.h"

#include <span>

namespace thunder::runtime {

/// The tensors in which a decoder keeps a row for each token. They grow as they fill.
class KeyValueCache {
public:
  /// `types` must outlive it.
  KeyValueCache(std::span<const Input> types, int64_t mostRows);

  /// Adds to `inputs` a view of each tensor up to row `end`, for a step that writes from `begin`
  /// on.
  void lend(int64_t begin, int64_t end, std::vector<c10::IValue> &inputs);

private:
  void grow(int64_t rows, int64_t kept);

  std::span<const Input> types;
  int64_t mostRows;
  int64_t capacity = 0;
  std::vector<at::Tensor> tensors;
};

} // namespace thunder::runtime
