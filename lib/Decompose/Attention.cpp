// `scaled_dot_product_attention` on the CPU, its gradient and `flex_attention`, as
// `prims.attention`.

#include "Attention.h"

#include "thunder/Dialect/Prims.h"

#include <cmath>
#include <numbers>

namespace thunder::decomposition {
namespace {

using Attending = Builder::Attending;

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
  Tensor whole = query.builder().attention(operands, score, mask,
                                           statistics ? Attending::Statistics : Attending::Means);
  ArrayRef<Expr> rows = query.sizes().drop_back();
  const Expr &columns = operands[2].sizes().back();
  auto statistic = [&](int64_t at) {
    return statistics ? reshape(Window{kRank - 1, columns + at, 1}.read(whole), rows)
                      : query.builder().full(rows, 0.0, DType::F32);
  };
  return {statistics ? Window{kRank - 1, 0, columns}.read(whole) : whole, statistic(1),
          statistic(0)};
}

Tensor lookUp(Tensor table, ArrayRef<Tensor> positions) {
  return table.builder()
      .index(table, positions, Dims(positions.size(), -1), std::nullopt)
      .widened();
}

/// A transposed copy, in which what `table` repeats is stored once.
Tensor turned(Tensor table) {
  for (auto [dim, stride] : llvm::enumerate(table.type().getStrides()))
    if (stride == 0)
      table = Window{int64_t(dim), 0, 1}.read(table);
  int64_t rank = table.rank();
  return table.builder().laidOut(moveDim(table, rank - 1, rank - 2), dimRange(0, rank));
}

/// What the operator and its gradient share. The functions take the positions of the batch, head,
/// query and key, and then the captured tensors, of which the bias is the last.
class ScaledDotProduct {
public:
  explicit ScaledDotProduct(const TorchOp &op)
      : op(op), query(op.tensor("query")), key(op.tensor("key")), value(op.tensor("value")) {
    require(op.real("dropout_p") == 0, "'dropout_p' is not zero");
    require(query.rank() == kRank && key.rank() == kRank && value.rank() == kRank,
            "an operand has the wrong rank");
    require(value.sizes().back() == query.sizes().back(),
            "its values may differ in size from its keys");
    bias = op.optionalTensor("attn_mask");
    require(!bias || ((bias.rank() == 2 || bias.rank() == kRank) &&
                      computeDtype(bias.dtype()) == DType::F32),
            "'attn_mask' has the wrong rank or dtype");
  }

  Results forward() const {
    bool statistics = op.resultCount() > 1 && !op.result(1).use_empty();
    Results results = attend(
        withBias({query, key, value}),
        [&](ArrayRef<Tensor> arguments) { return score(arguments[0], arguments.drop_front()); },
        [&](ArrayRef<Tensor> arguments) { return sees(arguments); }, statistics);
    // Eager's backward wants 0 for a query that sees nothing.
    return {results[0], statistics ? where(results[1] == -INFINITY, 0, results[1]) : results[1]};
  }

  /// Each gradient is a sum over the keys or the queries, whose weights are worked out again.
  Results backward() {
    Tensor grad = op.tensor("grad_out");
    Tensor out = op.tensor("out");
    Tensor logarithms = op.tensor("logsumexp");
    require(grad.sizes() == query.sizes() && out.sizes() == query.sizes() &&
                logarithms.sizes() == query.sizes().drop_back(),
            "the gradient may differ in sizes from the output");
    Tensor keys = forEachHeadOf(query, key);
    Tensor values = forEachHeadOf(query, value);
    logarithms = op.builder.laidOut(logarithms.to(DType::F32), {0, 1, 2});
    Tensor means = Reduction(grad, kRank - 1).sum(grad.widened() * out.widened());

    auto sum = [&](Tensors operands, Attending form) {
      operands.append({means, logarithms});
      size_t products = form == Attending::Paired ? 2 : 1;
      auto weigh = [&](ArrayRef<Tensor> arguments) {
        ArrayRef<Tensor> at = arguments.drop_front(products);
        ArrayRef<Tensor> ofRows = at.drop_back(bias ? 1 : 0).take_back(2);
        Tensors row = {at[0], at[1], at[isTurned ? 3 : 2]};
        Tensor share = exp(score(arguments[0], at) - lookUp(ofRows[1], row));
        return products == 1 ? share : share * (arguments[1] - lookUp(ofRows[0], row));
      };
      return op.builder.attention(
          withBias(operands), weigh, [&](ArrayRef<Tensor> at) { return sees(at); }, form);
    };
    // One op for all three takes five products, and the first two alone take six.
    if (query.sizes() == keys.sizes() && !op.result(0).use_empty() && !op.result(1).use_empty()) {
      Tensor all = sum({query, keys, values, grad}, Attending::Gradients);
      const Expr &depth = query.sizes().back();
      auto part = [&](int64_t at) { return Window{kRank - 1, depth * at, depth}.read(all); };
      return {scaled(part(0)), overGroups(scaled(part(1))), overGroups(part(2))};
    }
    Tensor ofQuery = scaled(sum({query, keys, keys, grad, values}, Attending::Paired));
    isTurned = true;
    if (bias)
      bias = turned(bias);
    Tensor ofKeys = scaled(sum({keys, query, query, values, grad}, Attending::Paired));
    return {ofQuery, overGroups(ofKeys), overGroups(sum({keys, query, grad}, Attending::Plain))};
  }

private:
  Tensors withBias(Tensors operands) const {
    if (bias)
      operands.push_back(
          broadcastTo(bias, replaceDim(operands[0].sizes(), kRank - 1, operands[1].sizes()[2])));
    return operands;
  }
  Tensor scaled(Tensor x) const {
    return op.has("scale")
               ? x * op.real("scale")
               : x * rsqrt(op.builder.number(query.sizes().back()).to(DType::F64)).to(DType::F32);
  }
  Tensor biasAt(ArrayRef<Tensor> at) const { return lookUp(at.back(), at.take_front(kPositions)); }
  Tensor score(Tensor product, ArrayRef<Tensor> at) const {
    return bias ? scaled(product) + biasAt(at) : scaled(product);
  }
  Tensor sees(ArrayRef<Tensor> at) const {
    Tensor isOpen = bias ? biasAt(at) != -INFINITY : Tensor();
    if (!op.flag("is_causal"))
      return isOpen ? isOpen : op.builder.full({}, 1.0, DType::Bool);
    Tensor isPast = isTurned ? at[2] <= at[3] : at[3] <= at[2];
    return isOpen ? isOpen & isPast : isPast;
  }
  /// The reverse of `forEachHeadOf`.
  Tensor overGroups(Tensor each) const {
    ArrayRef<Expr> own = key.sizes();
    require(own[0] == each.sizes()[0], "its keys may differ in batch from its queries");
    if (each.sizes() == own)
      return each;
    each = reshape(each, replaceDim(own, 1, {own[1], floorDiv(query.sizes()[1], own[1])}));
    return Reduction(each, 2).sum(each);
  }

  const TorchOp &op;
  Tensor query, key, value, bias;
  /// Whether the keys stand in the place of the queries, and the queries in theirs.
  bool isTurned = false;
};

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
  table.add("_scaled_dot_product_flash_attention_for_cpu",
            [](const TorchOp &op) { return ScaledDotProduct(op).forward(); });
  table.add("_scaled_dot_product_flash_attention_for_cpu_backward",
            [](const TorchOp &op) { return ScaledDotProduct(op).backward(); });
}

} // namespace thunder::decomposition
