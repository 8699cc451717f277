// Convolutions and their gradients, as products with a view of an image's windows.

#include "Table.h"

#include "thunder/Dialect/Views.h"
#include "thunder/Kernel/Hints.h"

namespace thunder::decomposition {
namespace {

// With fewer channels, a product would spend its time on finding each tap.
constexpr int64_t kFewestChannelsOfTap = 16;

Tensor convolved(const TorchOp &op, StringRef name, int64_t rank) {
  Tensor tensor = op.tensor(name);
  require(computeDtype(tensor.dtype()) == DType::F32,
          "only f32, f16 and bf16 products have kernels");
  require(tensor.dtype() == op.typeOf("weight").getDtype(), "its operands differ in dtype");
  require(tensor.rank() == rank, "'" + name + "' has the wrong rank");
  return tensor;
}

/// The lists have an entry for every dimension of an image, of which the first two mean nothing.
struct Windowing {
  explicit Windowing(const TorchOp &op)
      : rank(op.typeOf("weight").getRank()), groups(op.integer("groups")),
        isTransposed(op.flag("transposed")) {
    require(groups > 0 && rank > 2, "it is no plain convolution");
    // A list of one number stands for that number in every spatial dimension.
    auto read = [&](StringRef name, int64_t least) {
      Dims values = op.integers(name);
      require(values.size() == 1 || int64_t(values.size()) == rank - 2,
              "'" + name + "' has the wrong length");
      require(*llvm::min_element(values) >= least, "'" + name + "' is too small");
      values.resize(rank - 2, values.front());
      values.insert(values.begin(), 2, least);
      return values;
    };
    strides = read("stride", 1);
    paddings = read("padding", 0);
    dilations = read("dilation", 1);
  }

  int64_t rank;
  int64_t groups;
  bool isTransposed;
  Dims strides, paddings, dilations;
};

class Convolution : Windowing {
public:
  Convolution(const Windowing &windowing, Tensor input, Tensor weights, TensorType type)
      : Windowing(windowing), builder(input.builder()), result(type.getSizes()), x(input),
        weight(weights) {
    require(type.getRank() == rank, "its result has the wrong rank");
    channels = isTransposed ? floorDiv(weight.sizes()[0], groups) : weight.sizes()[1];
    filters = floorDiv(result[1], groups);
    require(x.sizes()[1] == channels * groups, "its input may have other channels than its weight");
    window = Exprs(weight.sizes().drop_front(2));
    places = Exprs((isTransposed ? x.sizes() : result).drop_front(2));
    shape = {.dtype = x.dtype(),
             .rows = filters,
             .columns = product(places),
             .depth = channels * product(window),
             .isConvolution = true,
             .isContiguous =
                 type.isContiguous() && x.type().isContiguous() && weight.type().isContiguous(),
             .isChannelsLast = isChannelsLast(type) && isChannelsLast(x.type()),
             .isTransposed = isTransposed,
             .taps = product(window),
             .groups = groups};
    for (int64_t dim = 2; isTransposed && dim < rank; ++dim)
      shape.overlap *= std::max(kernel::Hints()(window[dim - 2]) / double(strides[dim]), 1.0);
  }

  Tensor compute() {
    ProductForm form = builder.formOf(shape);
    return isTransposed               ? transposed()
           : form == ProductForm::Sum ? summed()
           : shape.isChannelsLast     ? byTaps()
                                      : byChannels();
  }

  /// The gradient of a convolution that is not transposed: each window times its place's gradient.
  Tensor gradientOfWeight(Tensor grad) {
    shape.isGradient = true;
    Exprs sizes = replaceDim(result, 1, {groups, filters});
    grad = reshape(grad, sizes);
    if (builder.formOf(shape) == ProductForm::Sum) {
      Tensor terms = windowsOfFilters().widened();
      Dims summed = {0};
      summed.append(dimRange(rank + 2, terms.rank()));
      Dims own = summed;
      own.insert(own.begin() + 1, {1, 2});
      terms = terms * broadcastInDim(grad, terms.sizes(), own).widened();
      return reshape(Reduction(terms, summed).sum(terms), weight.sizes());
    }
    Expr depth = result[0] * shape.columns;
    Tensor left = reshape(moveDim(grad, 0, 2), {groups, filters, depth});
    Dims order = {1, 0};
    order.append(dimRange(rank + 1, 2 * rank - 1));
    order.append(dimRange(3, rank + 1));
    order.push_back(2);
    Tensor right = reshape(builder.transpose(windows(), order), {groups, depth, shape.depth});
    sizes = {result[1]};
    sizes.append(window);
    sizes.push_back(channels);
    return moveDim(reshape(builder.matmul(left, right), sizes), rank - 1, 1);
  }

private:
  /// The input with its padding, and with zeros after its channels up to `allChannels`.
  Tensor padded(const Expr &allChannels) const {
    Exprs sizes = replaceDim(x.sizes(), 1, allChannels);
    Exprs low(rank, 0);
    for (int64_t dim : llvm::seq<int64_t>(2, rank)) {
      low[dim] = paddings[dim];
      sizes[dim] += 2 * low[dim];
    }
    if (ArrayRef<Expr>(sizes) == x.sizes())
      return x;
    Tensor whole = builder.pad(x, builder.full({}, 0.0, x.dtype()), sizes, low, Dims(rank, 0));
    return shape.isChannelsLast ? builder.laidOut(whole, channelsLastOrder(rank)) : whole;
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
      setStep(dim + 1, dim, dilations[dim]);
      setStep(dim + rank - 1, dim, strides[dim]);
    }
    return builder.stridedView(padded(x.sizes()[1]), sizes, Exprs(rank, 0), steps);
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
      steps[dim * (rank - 1) + dim - 1] = dilations[dim];
      steps[(dim + rank - 2) * (rank - 1) + dim - 1] =
          strides[dim] * (dim == rank - 1 ? channels : 1);
    }
    return builder.stridedView(whole, sizes, Exprs(rank - 1, 0), steps);
  }

  /// Each operand is in the order `[group, line, depth]`, or `[batch, group, depth, line]`.
  Tensor multiply(Tensor left, const Expr &lines, Tensor right, const Expr &depth) const {
    return builder.matmul(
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
                     dilations.back() == 1;
    // Halves are multiplied in pairs.
    if (joinsTaps && isHalf(x.dtype())) {
      channels += mod(channels, 2);
      weight = placeAlong(weight, 1, 0, channels);
    }
    if (!isChannelsLast(weight.type()))
      weight = builder.laidOut(weight, channelsLastOrder(rank));
    Tensor right = joinsTaps ? windowsOfRows() : moveDim(windows(), 2, rank);
    return reshape(multiply(moveDim(weight, 1, rank - 1), filters, right, channels * shape.taps),
                   result);
  }

  /// `[batch, group, filter, channel, taps..., places...]`
  Tensor windowsOfFilters() const {
    Tensor shared = windows();
    Exprs sizes(shared.sizes());
    sizes.insert(sizes.begin() + 2, filters);
    return broadcastInDim(shared, sizes, otherDims(2, int64_t(sizes.size())));
  }

  /// As `ProductForm::Sum`.
  Tensor summed() const {
    Tensor terms = windowsOfFilters();
    ArrayRef<Expr> sizes = terms.sizes();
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
    Tensor ordered = builder.laidOut(weight, channelsLastOrder(rank));
    Tensor left = builder.transpose(reshape(ordered, sizes), order);
    Tensor sums = multiply(left, shape.taps * filters, x, channels);

    // From `[batch, group, taps..., filter, places...]` to a place and a tap for each dimension.
    sizes = {result[0], groups};
    sizes.append(window);
    sizes.push_back(filters);
    sizes.append(places);
    order = {0, 1, rank};
    for (int64_t dim : llvm::seq<int64_t>(2, rank))
      order.append({dim + rank - 1, dim});
    sums = builder.transpose(reshape(sums, sizes), order);
    for (int64_t dim : llvm::seq<int64_t>(2, rank))
      sums = Sliding{dim + 1,      places[dim - 2], window[dim - 2].constantTerm(),
                     strides[dim], paddings[dim],   dilations[dim]}
                 .fold(sums, result[dim]);
    return reshape(sums, result);
  }

  Builder &builder;
  ArrayRef<Expr> result;
  Tensor x;
  Tensor weight;
  /// Of one group.
  Expr channels;
  Expr filters;
  Exprs window;
  /// Those at which there is a window.
  Exprs places;
  ProductShape shape = {};
};

Tensor convolution(const TorchOp &op) {
  Windowing windowing(op);
  Tensor x = convolved(op, "input", windowing.rank);
  require(x.dtype() == op.dtype(), "its operands differ in dtype");
  Tensor sums = Convolution(windowing, x, op.tensor("weight"), op.resultType()).compute();
  return op.has("bias")
             ? sums + broadcastInDim(convolved(op, "bias", 1).widened(), op.resultSizes(), {1})
             : sums;
}

/// It is the transposed convolution. With strides of 1 that is a plain one, whose windows are
/// reversed, and nothing has to be added where they overlap.
Tensor gradientOfImage(Windowing windowing, Tensor grad, Tensor weight, TensorType type) {
  Dims spatial = dimRange(2, windowing.rank);
  Dims paddings = windowing.paddings;
  bool reverses = !windowing.isTransposed;
  for (int64_t dim : spatial) {
    paddings[dim] = (weight.sizes()[dim].asConstant().value_or(0) - 1) * windowing.dilations[dim] -
                    paddings[dim];
    reverses &= windowing.strides[dim] == 1 && paddings[dim] >= 0;
  }
  if (!reverses) {
    windowing.isTransposed = !windowing.isTransposed;
    return Convolution(windowing, grad, weight, type).compute();
  }
  windowing.paddings = paddings;
  Expr filters = floorDiv(weight.sizes()[0], windowing.groups);
  Exprs turned(weight.sizes());
  turned[0] = type.getSizes()[1];
  turned[1] = filters;
  weight = reshape(weight, replaceDim(weight.sizes(), 0, {windowing.groups, filters}));
  weight = weight.builder().flip(reshape(moveDim(weight, 2, 1), turned), spatial);
  return Convolution(windowing, grad, weight, type).compute();
}

Results convolutionBackward(const TorchOp &op) {
  Windowing windowing(op);
  Tensor grad = convolved(op, "grad_output", windowing.rank);
  Tensor x = convolved(op, "input", windowing.rank);
  Tensor weight = op.tensor("weight");
  require(!grad.type().isEmpty() && !x.type().isEmpty(), "it has nothing to add up");
  require(isChannelsLast(grad.type()) && isChannelsLast(x.type()),
          "the gradient of a convolution has kernels only with channels last");
  auto isWanted = [&](size_t result) { return isa<TensorType>(op.result(result).getType()); };
  Tensors results(3);
  if (isWanted(0))
    results[0] = gradientOfImage(windowing, grad, weight, op.resultType(0));
  if (isWanted(2))
    results[2] = Reduction(grad, otherDims(1, windowing.rank)).sum(grad.widened());
  if (std::exchange(windowing.isTransposed, false))
    std::swap(x, grad);
  if (isWanted(1))
    results[1] = Convolution(windowing, x, weight, grad.type()).gradientOfWeight(grad);
  return results;
}

} // namespace

void addConvolutions(Table &table) {
  table.add("convolution", convolution);
  table.add("convolution_backward", convolutionBackward);
}

} // namespace thunder::decomposition
