#include "KeyValueCache.h"

#include "Runtime/Memory/Tensors.h"

#include <ATen/ops/empty.h>

namespace thunder::runtime {
namespace {

// Tracing takes a dynamic size to be no smaller. The mask hides a row past the last token.
constexpr int64_t kFewestLent = 2;
constexpr int64_t kFirstCapacity = 256;

} // namespace

KeyValueCache::KeyValueCache(std::span<const Input> types, int64_t mostRows)
    : types(types), mostRows(mostRows), tensors(types.size()) {}

void KeyValueCache::grow(int64_t rows, int64_t kept) {
  for (size_t i = 0; i < types.size(); ++i) {
    std::vector<int64_t> sizes = types[i].exampleSizes;
    sizes.front() = rows;
    at::Tensor larger = at::empty(sizes, at::dtype(types[i].dtype).device(types[i].device));
    if (kept > 0)
      larger.narrow(0, 0, kept).copy_(tensors[i].narrow(0, 0, kept));
    tensors[i] = std::move(larger);
  }
  capacity = rows;
}

void KeyValueCache::lend(int64_t begin, int64_t end, std::vector<c10::IValue> &inputs) {
  int64_t lent = std::max(end, kFewestLent);
  if (lent > capacity)
    grow(std::max(lent, std::min(std::max(2 * lent, kFirstCapacity), mostRows)), begin);
  for (const at::Tensor &tensor : tensors) {
    Geometry geometry(tensor);
    geometry.sizes.front() = lent;
    at::Tensor view = makeView(tensor, geometry, 0);
    // A hidden NaN would still reach the result.
    if (lent > end)
      view.narrow(0, end, lent - end).zero_();
    inputs.emplace_back(std::move(view));
  }
}

} // namespace thunder::runtime
