// Convolutions, as products of their weights with a view of their input's windows.

#include "Table.h"

#include "thunder/Dialect/Views.h"
#include "thunder/Kernel/Hints.h"

namespace thunder::decomposition {
namespace {

// With fewer channels, a product would spend its time on finding each tap.
constexpr int64_t kFewestChannelsOfTap = 16;

class Convolution {
public:
  explicit Convolution(const TorchOp &op)
      : op(op), result(op.resultSizes()), rank(int64_t(result.size())), x(operand("input", rank)),
        weight(operand("weight", rank)), groups(op.integer("groups")) {
    require(groups > 0 && rank > 2, "it is no plain convolution");
    bool isTransposed = op.flag("transposed");
    channels = isTransposed ? floorDiv(weight.sizes()[0], groups) : weight.sizes()[1];
    filters = floorDiv(result[1], groups);
    require(x.sizes()[1] == channels * groups, "its input may have other channels than its weight");
    window = Exprs(weight.sizes().drop_front(2));
    places = Exprs((isTransposed ? x.sizes() : result).drop_front(2));
    shape = {.dtype = op.dtype(),
             .rows = filters,
             .columns = product(places),
             .depth = channels * product(window),
             .isConvolution = true,
             .isContiguous = op.resultType().isContiguous() && x.type().isContiguous() &&
                             weight.type().isContiguous(),
             .isChannelsLast = isChannelsLast(op.resultType()) && isChannelsLast(x.type()),
             .isTransposed = isTransposed,
             .taps = product(window),
             .groups = groups};
    for (int64_t dim = 2; isTransposed && dim < rank; ++dim)
      shape.overlap *=
          std::max(kernel::Hints()(window[dim - 2]) / double(along("stride", dim)), 1.0);
  }

  Tensor compute() {
    ProductForm form = op.builder.formOf(shape);
    Tensor sums = shape.isTransposed         ? transposed()
                  : form == ProductForm::Sum ? summed()
                  : shape.isChannelsLast     ? byTaps()
                                             : byChannels();
    return op.has("bias") ? sums + broadcastInDim(operand("bias", 1).widened(), result, {1}) : sums;
  }

private:
  Tensor operand(StringRef name, int64_t wantedRank) const {
    Tensor tensor = op.tensor(name);
    require(computeDtype(op.dtype()) == DType::F32, "only f32, f16 and bf16 products have kernels");
    require(tensor.dtype() == op.dtype(), "its operands differ in dtype");
    require(tensor.rank() == wantedRank, "'" + name + "' has the wrong rank");
    return tensor;
  }

  /// A list of one number stands for that number in every spatial dimension.
  int64_t along(StringRef name, int64_t dim, int64_t least = 1) const {
    Dims values = op.integers(name);
    require(values.size() == 1 || values.size() == window.size(),
            "'" + name + "' has the wrong length");
    int64_t value = values[values.size() == 1 ? 0 : dim - 2];
    require(value >= least, "'" + name + "' is too small");
    return value;
  }

  /// The input with its padding, and with zeros after its channels up to `allChannels`.
  Tensor padded(const Expr &allChannels) const {
    Exprs sizes = replaceDim(x.sizes(), 1, allChannels);
    Exprs low(rank, 0);
    for (int64_t dim : llvm::seq<int64_t>(2, rank)) {
      low[dim] = along("padding", dim, 0);
      sizes[dim] += 2 * low[dim];
    }
    if (ArrayRef<Expr>(sizes) == x.sizes())
      return x;
    Tensor whole =
        op.builder.pad(x, op.builder.full({}, 0.0, x.dtype()), sizes, low, Dims(rank, 0));
    return shape.isChannelsLast ? op.builder.laidOut(whole, channelsLastOrder(rank)) : whole;
  }

  /// `[batch, group, channel, taps..., places...]`
  Tensor windows() const {
    Exprs sizes = {result[0], groups, channels};
    sizes.append(window);
    sizes.append(places);
    Exprs steps(sizes.size() * rank, 0);
    auto setStep = [&](int64_t of, int64_t dim, const Expr &step) {
      steps[of * rank + dim] = step;
    };
    setStep(0, 0, 1);
    setStep(1, 1, channels);
    setStep(2, 1, 1);
    for (int64_t dim : llvm::seq<int64_t>(2, rank)) {
      setStep(dim + 1, dim, along("dilation", dim));
      setStep(dim + rank - 1, dim, along("stride", dim));
    }
    return op.builder.stridedView(padded(x.sizes()[1]), sizes, Exprs(rank, 0), steps);
  }

  /// `[batch, group, taps..., places...]`, where the last taps run through the channels too.
  Tensor windowsOfRows() const {
    Tensor whole = moveDim(padded(channels), 1, rank - 1);
    whole = reshape(
        whole, replaceDim(whole.sizes().drop_back(), rank - 2, whole.sizes()[rank - 2] * channels));
    Exprs sizes = {result[0], 1};
    sizes.append(window);
    sizes.back() *= channels;
    sizes.append(places);
    Exprs steps(sizes.size() * (rank - 1), 0);
    steps[0] = 1;
    for (int64_t dim : llvm::seq<int64_t>(2, rank)) {
      steps[dim * (rank - 1) + dim - 1] = along("dilation", dim);
      steps[(dim + rank - 2) * (rank - 1) + dim - 1] =
          along("stride", dim) * (dim == rank - 1 ? channels : 1);
    }
    return op.builder.stridedView(whole, sizes, Exprs(rank - 1, 0), steps);
  }

  /// Each operand is in the order `[group, line, depth]`, or `[batch, group, depth, line]`.
  Tensor multiply(Tensor left, const Expr &lines, Tensor right, const Expr &depth) const {
    return op.builder.matmul(
        broadcastTo(reshape(left, {groups, lines, depth}), {result[0], groups, lines, depth}),
        reshape(right, {result[0], groups, depth, shape.columns}),
        shape.isChannelsLast ? Dims{0, 3, 1, 2} : Dims());
  }

  /// The depth is in the order of PyTorch's default layout.
  Tensor byChannels() const {
    return reshape(multiply(weight, filters, windows(), shape.depth), result);
  }

  /// The depth goes through the channels of one tap after another, which lie side by side.
  Tensor byTaps() {
    std::optional<int64_t> count = channels.asConstant();
    bool joinsTaps = groups == 1 && count && *count < kFewestChannelsOfTap && shape.taps != 1 &&
                     along("dilation", rank - 1) == 1;
    // Halves are multiplied in pairs.
    if (joinsTaps && isHalf(x.dtype())) {
      channels += mod(channels, 2);
      weight = placeAlong(weight, 1, 0, channels);
    }
    if (!isChannelsLast(weight.type()))
      weight = op.builder.laidOut(weight, channelsLastOrder(rank));
    Tensor right = joinsTaps ? windowsOfRows() : moveDim(windows(), 2, rank);
    return reshape(multiply(moveDim(weight, 1, rank - 1), filters, right, channels * shape.taps),
                   result);
  }

  /// As `ProductForm::Sum`, over `[batch, group, filter, channel, taps..., places...]`.
  Tensor summed() const {
    Tensor terms = windows();
    Exprs sizes(terms.sizes());
    sizes.insert(sizes.begin() + 2, filters);
    terms = broadcastInDim(terms, sizes, otherDims(2, int64_t(sizes.size())));
    Tensor weights = reshape(weight, replaceDim(weight.sizes(), 0, {groups, filters}));
    terms = terms.widened() * broadcastInDim(weights, sizes, dimRange(1, rank + 2)).widened();
    return reshape(Reduction(terms, dimRange(3, rank + 2)).sum(terms), result);
  }

  /// Each place of the input gives a whole window, and the windows are added where they overlap.
  Tensor transposed() const {
    require(llvm::all_of(window, [](const Expr &size) { return size.isConstant(); }),
            "the size of its window is not constant");
    Exprs sizes = replaceDim(weight.sizes(), 0, {groups, channels});
    Dims order = {0};
    llvm::append_range(order, dimRange(3, rank + 1));
    order.append({2, 1});
    Tensor ordered = op.builder.laidOut(weight, channelsLastOrder(rank));
    Tensor left = op.builder.transpose(reshape(ordered, sizes), order);
    Tensor sums = multiply(left, shape.taps * filters, x, channels);

    // From `[batch, group, taps..., filter, places...]` to a place and a tap for each dimension.
    sizes = {result[0], groups};
    sizes.append(window);
    sizes.push_back(filters);
    sizes.append(places);
    order = {0, 1, rank};
    for (int64_t dim : llvm::seq<int64_t>(2, rank))
      order.append({dim + rank - 1, dim});
    sums = op.builder.transpose(reshape(sums, sizes), order);
    for (int64_t dim : llvm::seq<int64_t>(2, rank))
      sums = Sliding{dim + 1,
                     places[dim - 2],
                     window[dim - 2].constantTerm(),
                     along("stride", dim),
                     along("padding", dim, 0),
                     along("dilation", dim)}
                 .fold(sums, result[dim]);
    return reshape(sums, result);
  }

  const TorchOp &op;
  ArrayRef<Expr> result;
  int64_t rank;
  Tensor x;
  Tensor weight;
  int64_t groups;
  /// Of one group.
  Expr channels;
  Expr filters;
  Exprs window;
  /// Those at which there is a window.
  Exprs places;
  ProductShape shape = {};
};

} // namespace

void addConvolutions(Table &table) {
  table.add("convolution", [](const TorchOp &op) { return Convolution(op).compute(); });
}

} // namespace thunder::decomposition
