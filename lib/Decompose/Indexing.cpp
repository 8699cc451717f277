// Operators that read elements at positions which tensors give.

#include "Table.h"

namespace thunder::decomposition {
namespace {

Tensor asIndex(Tensor index) {
  require(index.dtype() == DType::I64 || index.dtype() == DType::I32,
          "kernels index only by i32 and i64 tensors");
  return index.to(DType::I64);
}

/// NumPy's advanced indexing, with no tensor for a dimension that is taken whole. The indices are
/// broadcast to one shape, which takes their place if they are adjacent and otherwise comes first.
Tensor gatherBy(Tensor self, Tensors indices, IndexCheck check) {
  require(indices.size() <= self.sizes().size(), "it has more indices than dimensions");
  require(!self.type().isEmpty(), "it indexes an empty tensor");
  indices.resize(self.rank());
  Dims indexed;
  Exprs shape;
  for (auto [dim, index] : llvm::enumerate(indices))
    if (index) {
      indexed.push_back(int64_t(dim));
      shape = broadcastSizes(shape, index.sizes());
    }
  require(!indexed.empty(), "it has no indices");
  bool adjacent = indexed.back() - indexed.front() + 1 == int64_t(indexed.size());
  int64_t shapeBegin = adjacent ? indexed.front() : 0;
  int64_t shapeEnd = shapeBegin + int64_t(shape.size());

  Exprs sizes;
  Dims sources(self.rank(), -1);
  for (int64_t dim : llvm::seq(self.rank())) {
    if (dim == shapeBegin)
      sizes.append(shape);
    if (!indices[dim]) {
      sources[dim] = int64_t(sizes.size());
      sizes.push_back(self.sizes()[dim]);
    }
  }
  Tensors spread = llvm::map_to_vector(indexed, [&](int64_t dim) {
    Tensor index = asIndex(indices[dim]);
    return broadcastInDim(index, sizes, dimRange(shapeEnd - index.rank(), shapeEnd));
  });
  return self.builder().index(self, spread, sources, check);
}

Tensor embedding(const TorchOp &op) {
  Tensor weight = op.tensor("weight");
  require(weight.rank() == 2, "'weight' is not a matrix");
  return gatherBy(weight, {op.tensor("indices")}, IndexCheck::Select);
}

Tensor indexSelect(const TorchOp &op) {
  Tensor self = op.tensor("self");
  Tensor index = op.tensor("index");
  require(index.rank() <= 1, "'index' is not a vector");
  Tensors indices(existingDim(op.integer("dim"), self.rank()));
  indices.push_back(reshape(index, product(index.sizes())));
  return gatherBy(self, indices, IndexCheck::Select);
}

Tensor gather(const TorchOp &op) {
  Tensor self = op.tensor("self");
  Tensor index = asIndex(op.tensor("index"));
  require(self.rank() == index.rank(), "'index' has another rank than 'self'");
  require(!self.type().isEmpty(), "it indexes an empty tensor");
  int64_t dim = existingDim(op.integer("dim"), self.rank());
  // In the other dimensions the index may be shorter, and then reads only the front.
  for (int64_t other : otherDims(dim, self.rank()))
    if (index.sizes()[other] != self.sizes()[other])
      self = Window{other, 0, index.sizes()[other]}.read(self);
  Dims sources = dimRange(0, self.rank());
  sources[dim] = -1;
  return op.builder.index(self, index, sources, IndexCheck::Gather);
}

} // namespace

void addIndexing(Table &table) {
  for (StringRef name : {"index.Tensor", "_unsafe_index.Tensor"})
    table.add(name, [](const TorchOp &op) {
      return gatherBy(op.tensor("self"), op.tensors("indices"), IndexCheck::Index);
    });
  table.add("embedding", embedding);
  table.add("index_select", indexSelect);
  table.add("gather", gather);
}

} // namespace thunder::decomposition
