// Operators whose results share their operand's storage.

#include "Storage.h"
#include "Table.h"

namespace thunder::decomposition {
namespace {

/// A view aliases its operand, so a number or a tensor that had to be moved will not do.
Tensor base(const TorchOp &op) {
  require(op.typeOf("self").getDevice() == op.builder.getDevice(), "it mixes devices");
  Tensor self = op.tensor("self");
  require(!self.isNumber(), "'self' is not a tensor");
  return self;
}

Tensor reshapeToResult(const TorchOp &op) { return reshape(base(op), op.resultSizes()); }

Tensor swapDims(Tensor self, int64_t first, int64_t second) {
  first = wrapDim(first, self.rank());
  second = wrapDim(second, self.rank());
  if (first == second)
    return self;
  Dims permutation = dimRange(0, self.rank());
  std::swap(permutation[first], permutation[second]);
  return self.builder().transpose(self, permutation);
}

Tensor t(const TorchOp &op) {
  Tensor self = base(op);
  require(self.rank() <= 2, "it has more than two dimensions");
  return swapDims(self, 0, -1);
}

Tensor permute(const TorchOp &op) {
  Tensor self = base(op);
  Dims permutation = op.integers("dims");
  for (int64_t &dim : permutation)
    dim = existingDim(dim, self.rank());
  return op.builder.transpose(self, permutation);
}

Tensor expand(const TorchOp &op) {
  Tensor self = base(op);
  int64_t rank = op.resultType().getRank();
  require(self.rank() <= rank, "an operand has more dimensions than the result");
  return op.builder.broadcastInDim(self, op.resultSizes(), dimRange(rank - self.rank(), rank));
}

Tensor slice(const TorchOp &op) {
  Tensor self = base(op);
  require(self.rank() == op.resultType().getRank(), "a slice has another rank than its operand");
  int64_t dim = existingDim(op.integer("dim"), self.rank());
  return op.sliceWindow(self.sizes(), op.resultSizes()[dim]).read(self);
}

Tensor select(Tensor self, int64_t dim, const Expr &index) {
  Exprs sizes(self.sizes());
  sizes.erase(sizes.begin() + dim);
  return reshape(Window::ofIndex(self.sizes()[dim], dim, index).read(self), sizes);
}

Tensors unbind(const TorchOp &op) {
  Tensor self = base(op);
  int64_t dim = existingDim(op.integer("dim"), self.rank());
  return llvm::map_to_vector(llvm::seq(int64_t(op.resultCount())),
                             [&](int64_t index) { return select(self, dim, index); });
}

Tensors split(const TorchOp &op) {
  Tensor self = base(op);
  int64_t dim = existingDim(op.integer("dim"), self.rank());
  Tensors pieces;
  Expr start = 0;
  for (size_t i : llvm::seq(op.resultCount())) {
    require(self.rank() == op.resultType(i).getRank(), "a slice has another rank than its operand");
    Expr length = op.resultSizes(i)[dim];
    pieces.push_back(Window{dim, start, length}.read(self));
    start += length;
  }
  return pieces;
}

Tensor viewAsDtype(const TorchOp &op) {
  Tensor self = base(op);
  requireOnlyRead(op.result());
  require(self.dtype() != DType::Bool && op.dtype() != DType::Bool,
          "kernels do not keep a bool as a byte");
  return op.builder.elementwise("bitcast", self, op.dtype());
}

} // namespace

void addViews(Table &table) {
  for (StringRef name : {"alias", "detach", "lift_fresh"})
    table.addView(name, base);
  for (StringRef name : {"view", "_unsafe_view", "squeeze", "squeeze.dim", "squeeze.dims"})
    table.addView(name, reshapeToResult);
  table.addView("unsqueeze",
                [](const TorchOp &op) { return unsqueeze(base(op), op.integer("dim")); });
  table.addView("expand", expand);
  table.addView("t", t);
  table.addView("transpose.int", [](const TorchOp &op) {
    return swapDims(base(op), op.integer("dim0"), op.integer("dim1"));
  });
  table.addView("permute", permute);
  table.addView("slice.Tensor", slice);
  table.addView("select.int", [](const TorchOp &op) {
    Tensor self = base(op);
    return select(self, existingDim(op.integer("dim"), self.rank()), op.size("index"));
  });
  table.addView("unbind.int", unbind);
  table.addView("split.Tensor", split);
  table.addView("split_with_sizes", split);
  table.add("view.dtype", viewAsDtype);
}

} // namespace thunder::decomposition
