// `scaled_dot_product_attention` on the CPU and `flex_attention`, as `prims.attention`.

#include "Attention.h"

#include "thunder/Dialect/Prims.h"

#include <cmath>
#include <numbers>

namespace thunder::decomposition {
namespace {

constexpr int64_t kRank = 4;
constexpr size_t kPositions = prims::AttentionOp::kPositions;

/// Repeats keys or values for each batch and head of the query, which kernels do by their index.
Tensor forEachHeadOf(Tensor query, Tensor shared) {
  require(query.rank() == kRank && shared.rank() == kRank, "an operand has the wrong rank");
  require(computeDtype(query.dtype()) == DType::F32,
          "only f32, f16 and bf16 attention has a kernel");
  require(!shared.type().isEmpty(), "it has nothing to add up");
  ArrayRef<Expr> own = shared.sizes();
  std::optional<Expr> group = query.sizes()[1].divideExactly(own[1]);
  if (!group)
    refuse("its heads may not fall into equal groups");
  const Expr &batch = query.sizes()[0];
  Tensor grouped = broadcastInDim(shared, {batch, own[1], *group, own[2], own[3]}, {0, 1, 3, 4});
  return reshape(grouped, {batch, query.sizes()[1], own[2], own[3]});
}

/// The output, the logarithms of the sums and the largest scores. Without `statistics` the last two
/// are zeros, for results that nobody uses.
Results attend(Tensors operands, Builder::Function score, Builder::Function mask, bool statistics) {
  Tensor query = operands[0];
  for (int64_t shared : {1, 2})
    operands[shared] = forEachHeadOf(query, operands[shared]);
  Tensor whole = query.builder().attention(operands, score, mask, statistics);
  ArrayRef<Expr> rows = query.sizes().drop_back();
  const Expr &columns = operands[2].sizes().back();
  auto statistic = [&](int64_t at) {
    return statistics ? reshape(Window{kRank - 1, columns + at, 1}.read(whole), rows)
                      : query.builder().full(rows, 0.0, DType::F32);
  };
  return {statistics ? Window{kRank - 1, 0, columns}.read(whole) : whole, statistic(1),
          statistic(0)};
}

Results scaledDotProduct(const TorchOp &op) {
  require(op.real("dropout_p") == 0, "'dropout_p' is not zero");
  Tensors operands = {op.tensor("query"), op.tensor("key"), op.tensor("value")};
  require(llvm::all_of(operands, [](Tensor each) { return each.rank() == kRank; }),
          "an operand has the wrong rank");
  const Expr &depth = operands[0].sizes().back();
  require(operands[2].sizes().back() == depth, "its values may differ in size from its keys");
  if (op.has("attn_mask")) {
    Tensor bias = op.tensor("attn_mask");
    require((bias.rank() == 2 || bias.rank() == kRank) && computeDtype(bias.dtype()) == DType::F32,
            "'attn_mask' has the wrong rank or dtype");
    operands.push_back(
        broadcastTo(bias, replaceDim(operands[0].sizes(), kRank - 1, operands[1].sizes()[2])));
  }
  // These are the positions, and then the bias if there is one.
  auto biasAt = [&](ArrayRef<Tensor> arguments) {
    return op.builder
        .index(arguments.back(), arguments.take_front(kPositions), Dims(kRank, -1), std::nullopt)
        .widened();
  };
  auto score = [&](ArrayRef<Tensor> arguments) {
    Tensor scaled =
        op.has("scale")
            ? arguments[0] * op.real("scale")
            : arguments[0] * rsqrt(op.builder.number(depth).to(DType::F64)).to(DType::F32);
    return op.has("attn_mask") ? scaled + biasAt(arguments.drop_front()) : scaled;
  };
  auto mask = [&](ArrayRef<Tensor> arguments) {
    Tensor sees = op.has("attn_mask") ? biasAt(arguments) != -INFINITY : Tensor();
    if (!op.flag("is_causal"))
      return sees ? sees : op.builder.full({}, 1.0, DType::Bool);
    Tensor isPast = arguments[3] <= arguments[2];
    return sees ? sees & isPast : isPast;
  };
  bool statistics = op.resultCount() > 1 && !op.result(1).use_empty();
  Results results = attend(operands, score, mask, statistics);
  // Eager's backward wants 0 for a query that sees nothing.
  return {results[0], statistics ? where(results[1] == -INFINITY, 0, results[1]) : results[1]};
}

} // namespace

Results flexAttention(Builder &builder, CallbackOp call) {
  require(call.getNumResults() == 3, "it has the wrong number of results");
  auto tensorOf = [&](Value operand) {
    require(kernelTensorType(operand.getType()).getDevice() == builder.getDevice(),
            "it mixes devices");
    return Tensor(builder, operand);
  };
  Tensors operands = llvm::map_to_vector(call.getInputs().take_front(3), tensorOf);
  // The lists of blocks are left out, as eager leaves them out: the mask alone decides.
  SmallVector<size_t> captured;
  for (auto [number, operand] : llvm::enumerate(call.getInputs()))
    if (llvm::any_of(call.getFunctions(), [&](mlir::Region &function) {
          return !function.getArguments().take_back(call.getNumOperands())[number].use_empty();
        })) {
      captured.push_back(number);
      operands.push_back(tensorOf(operand));
    }
  auto apply = [&](size_t function, ArrayRef<Tensor> arguments) {
    Tensors all(arguments.drop_back(captured.size()));
    size_t scalars = all.size();
    all.resize(scalars + call.getNumOperands());
    for (auto [number, argument] : llvm::zip(captured, arguments.drop_front(scalars)))
      all[scalars + number] = argument;
    return builder.inlined(call.getFunctions()[function], all);
  };
  bool statistics = !call.getResult(1).use_empty() || !call.getResult(2).use_empty();
  Results results = attend(
      operands, [&](ArrayRef<Tensor> arguments) { return apply(0, arguments).to(DType::F32); },
      [&](ArrayRef<Tensor> arguments) { return apply(1, arguments); }, statistics);
  return {results[0], results[1] / std::numbers::ln2, results[2] / std::numbers::ln2};
}

void addAttention(Table &table) {
  table.add("_scaled_dot_product_flash_attention_for_cpu", scaledDotProduct);
}

} // namespace thunder::decomposition
