// Matrix products.

#include "Table.h"

#include "thunder/Kernel/Patterns.h"

namespace thunder::decomposition {
namespace {

Tensor operandOf(const TorchOp &op, StringRef name, int64_t rank) {
  Tensor operand = op.tensor(name);
  // A plan holds no other `matmul`.
  require(computeDtype(op.dtype()) == DType::F32, "only f32, f16 and bf16 products have kernels");
  require(operand.dtype() == op.dtype(), "its operands differ in dtype");
  require(operand.rank() == rank, "'" + name + "' has the wrong rank");
  return operand;
}

/// As `ProductForm::Sum`.
Tensor sumOfProducts(const TorchOp &op, Tensor a, Tensor b) {
  require(a.dtype() == op.dtype() && b.dtype() == op.dtype(), "its operands differ in dtype");
  require(computeDtype(op.dtype()) == DType::F32, "only f32, f16 and bf16 products have kernels");
  int64_t depth = a.rank();
  require(depth >= 2 && b.rank() == depth, "an operand has the wrong rank");
  require(a.sizes().back() == b.sizes()[depth - 2] &&
              a.sizes().drop_back(2) == b.sizes().drop_back(2),
          "the sizes of its operands may not match");
  const Expr &rows = a.sizes()[depth - 2];
  const Expr &columns = b.sizes().back();
  Exprs sizes = replaceDim(a.sizes(), depth - 2, {rows, columns});
  a = broadcastInDim(a, sizes, otherDims(depth - 1, depth + 1));
  b = broadcastInDim(moveDim(b, depth - 1, depth - 2), sizes, otherDims(depth - 2, depth + 1));
  Tensor terms = a.widened() * b.widened();
  Tensor sums = Reduction(terms, depth).sum(terms);
  bool byRows = kernel::isNarrow(rows) &&
                !(kernel::isNarrow(columns) && columns.constantTerm() < rows.constantTerm());
  sums.value().getDefiningOp()->setAttr(
      kernel::kNarrowProductAttr,
      op.builder.attributes().getI64IntegerAttr(depth - (byRows ? 2 : 1)));
  return sums;
}

Tensor product(const TorchOp &op, StringRef left, StringRef right) {
  ArrayRef<Expr> sizes = op.resultSizes();
  ArrayRef<Expr> leftSizes = op.typeOf(left).getSizes();
  auto rank = int64_t(sizes.size());
  require(rank > 0 && !leftSizes.empty(), "an operand has the wrong rank");
  ProductShape shape{.dtype = op.dtype(),
                     .rows = sizes.take_back(2).front(),
                     .columns = rank == 1 ? 1 : sizes.back(),
                     .depth = leftSizes.back()};
  if (op.builder.formOf(shape) == ProductForm::Sum)
    return rank == 1 ? flatten(sumOfProducts(op, op.tensor(left), unsqueeze(op.tensor(right), 1)))
                     : sumOfProducts(op, op.tensor(left), op.tensor(right));
  if (rank == 1) {
    Tensor column =
        op.builder.matmul(operandOf(op, left, 2), unsqueeze(operandOf(op, right, 1), 1));
    return flatten(column);
  }
  Tensor a = operandOf(op, left, rank);
  Tensor b = operandOf(op, right, rank);
  bool isOuter = a.sizes().back() == 1 && b.sizes()[rank - 2] == 1 &&
                 a.sizes().drop_back(2) == b.sizes().drop_back(2);
  return isOuter ? a.widened() * b.widened() : op.builder.matmul(a, b);
}

Rule plain(StringRef right) {
  return [=](const TorchOp &op) { return product(op, "self", right); };
}

Rule added(StringRef left, StringRef right) {
  return [=](const TorchOp &op) {
    Tensor self = op.tensor("self");
    require(self.dtype() == op.dtype(), "its operands differ in dtype");
    // The libraries then skip the product, and any NaN in it.
    require(op.real("alpha") != 0, "'alpha' is zero");
    Tensor scaled = product(op, left, right) * op.real("alpha");
    self = broadcastTo(self.widened(), scaled.sizes());
    return op.real("beta") == 0 ? scaled : scaled + self * op.real("beta");
  };
}

Tensor productOfBytes(const TorchOp &op) {
  Tensor a = op.tensor("self");
  Tensor b = op.tensor("mat2");
  require(a.rank() == 2 && b.rank() == 2 && op.resultType().getRank() == 2,
          "an operand has the wrong rank");
  require(byteWidth(a.dtype()) == 1 && b.dtype() == DType::I8, "its operands are not int8");
  ProductForm form = op.builder.formOf(
      {.dtype = DType::I8, .rows = a.sizes()[0], .columns = b.sizes()[1], .depth = a.sizes()[1]});
  require(form == ProductForm::Matmul, "only f32, f16 and bf16 products have kernels");
  return op.builder.matmul(a, b);
}

} // namespace

void addProducts(Table &table) {
  table.add("mm", plain("mat2"));
  table.add("bmm", plain("mat2"));
  table.add("_int_mm", productOfBytes);
  table.add("mv", plain("vec"));
  table.add("addmm", added("mat1", "mat2"));
  table.add("baddbmm", added("batch1", "batch2"));
  table.add("addmv", added("mat", "vec"));
}

} // namespace thunder::decomposition
