// Activation functions and their gradients.

#include "Table.h"

#include <numbers>

namespace thunder::decomposition {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

// The tanh form of GELU is x * (1 + tanh(u)) / 2 with u = sqrt(2 / pi) * (x + 0.044715 * x^3).
// That equals x * sigmoid(2u), which is cheaper. These are the coefficients of 2u.
constexpr double kGeluLinear = 2 * sqrt2 * inv_sqrtpi;
constexpr double kGeluKappa = 0.044715;
constexpr double kGeluCubic = kGeluLinear * kGeluKappa;

Tensor sigmoid(Tensor x) { return 1 / (1 + exp(-x)); }
Tensor softplus(Tensor x) { return log1p(exp(x)); }
Tensor relu6(Tensor x) { return minimum(maximum(x, 0), 6); }
Tensor normalCdf(Tensor x) { return fma(erf(x * (sqrt2 / 2)), 0.5, 0.5); }
Tensor geluDenominator(Tensor x, Tensor squared) {
  return 1 + exp(x * fma(squared, -kGeluCubic, -kGeluLinear));
}

bool usesTanh(const TorchOp &op) {
  StringRef form = op.text("approximate");
  require(form == "none" || form == "tanh", "'" + form + "' is not a form of GELU");
  return form == "tanh";
}

/// On a GPU, `tanh` costs less than the division that the other form needs, and eager uses it.
Tensor geluTanh(Tensor x, Tensor squared) {
  return tanh(fma(squared * x, kGeluKappa, x) * (kGeluLinear / 2));
}

Tensor gelu(const TorchOp &op, Tensor x) {
  if (usesTanh(op) && op.builder.followsCuda())
    return x * 0.5 * (1 + geluTanh(x, square(x)));
  return usesTanh(op) ? x / geluDenominator(x, square(x)) : x * normalCdf(x);
}

Tensor geluBackward(const TorchOp &op, Tensor grad, Tensor x) {
  Tensor squared = square(x);
  if (!usesTanh(op)) {
    Tensor density = exp(squared * -0.5) * (inv_sqrtpi / sqrt2);
    return grad * fma(x, density, normalCdf(x));
  }
  if (op.builder.followsCuda()) {
    Tensor bend = geluTanh(x, squared);
    Tensor slope = fma(squared, 3 * kGeluKappa, 1) * (kGeluLinear / 2);
    return grad * fma(x * 0.5 * fma(-bend, bend, 1), slope, (1 + bend) * 0.5);
  }
  Tensor gate = 1 / geluDenominator(x, squared);
  Tensor slope = x * fma(squared, 3 * kGeluCubic, kGeluLinear);
  return grad * fma(slope, fma(-gate, gate, gate), gate);
}

Tensor siluBackward(const TorchOp &, Tensor grad, Tensor x) {
  Tensor gate = sigmoid(x);
  return grad * gate * fma(x, 1 - gate, 1);
}

Tensor mishBackward(const TorchOp &, Tensor grad, Tensor x) {
  Tensor gate = tanh(softplus(x));
  return grad * fma(x * sigmoid(x), fma(-gate, gate, 1), gate);
}

/// The second result is a buffer for eager's backward, which only its CPU kernel fills.
Results logSigmoid(const TorchOp &op) {
  Tensor x = op.floating("self");
  Tensor buffer = exp(-abs(x));
  Tensor tail = log1p(buffer);
  return {minimum(x, 0) - tail, op.resultType(1).isEmpty() ? op.filled(0, 1) : buffer};
}

Tensor leakyReluBackward(const TorchOp &op, Tensor grad, Tensor x) {
  double slope = op.real("negative_slope");
  require(slope >= 0 || !op.flag("self_is_result"), "its result does not show the input's sign");
  return where(x > 0, grad, grad * slope);
}

Tensor elu(const TorchOp &op, Tensor x) {
  double scale = op.real("scale");
  Tensor negative = expm1(x * op.real("input_scale")) * (op.real("alpha") * scale);
  return where(x >= 0, x * scale, negative);
}

Tensor eluBackward(const TorchOp &op, Tensor grad, Tensor x) {
  double scale = op.real("scale");
  double inputScale = op.real("input_scale");
  double depth = op.real("alpha") * scale;
  bool isResult = op.flag("is_result");
  require(op.real("alpha") >= 0 || !isResult, "its result does not show the input's sign");
  Tensor curve = isResult ? x + depth : exp(x * inputScale) * depth;
  return where(x > 0, grad * scale, grad * inputScale * curve);
}

Tensor softplusBackward(const TorchOp &op, Tensor grad, Tensor x) {
  Tensor scaled = x * op.real("beta");
  return where(scaled > op.real("threshold"), grad, grad * sigmoid(scaled));
}

Tensor isBetween(Tensor x, double low, double high) { return (x > low) & (x < high); }

Tensor isShrunk(const TorchOp &op, Tensor x) { return abs(x) <= op.promoted("lambd"); }

Tensor softShrink(const TorchOp &op, Tensor x) {
  require(op.real("lambd") >= 0, "'lambd' is negative");
  Tensor limit = op.promoted("lambd");
  return where(x > limit, x - limit, where(x < -limit, x + limit, x * 0));
}

/// The halves of the input of a GLU: the values, and their gates.
std::pair<Tensor, Tensor> gluHalves(const TorchOp &op, ArrayRef<Expr> halfSizes) {
  Tensor x = op.floating("self");
  int64_t dim = existingDim(op.integer("dim"), x.rank());
  require(halfSizes.size() == x.sizes().size(), "its halves have another rank");
  const Expr &half = halfSizes[dim];
  return {Window{dim, 0, half}.read(x), sigmoid(Window{dim, half, half}.read(x))};
}

Tensor gluBackward(const TorchOp &op) {
  Tensor grad = op.floating("grad_output");
  auto [value, gate] = gluHalves(op, grad.sizes());
  gate = gate.roundedTo(op.dtype());
  return op.builder.cat({gate * grad, (1 - gate) * gate * value * grad},
                        existingDim(op.integer("dim"), grad.rank()));
}

Results preluBackward(const TorchOp &op) {
  Tensor grad = op.floating("grad_output");
  Tensor x = op.floating("self");
  return {where(x > 0, grad, op.floating("weight") * grad), where(x > 0, 0, x * grad)};
}

using Forward = Tensor (*)(const TorchOp &op, Tensor x);
using Backward = Tensor (*)(const TorchOp &op, Tensor grad, Tensor saved);

Rule forward(Forward formula) {
  return [=](const TorchOp &op) { return formula(op, op.floating("self")); };
}

/// `saved` names the input or output that the forward pass kept.
Rule backward(StringRef saved, Backward formula) {
  return [=](const TorchOp &op) {
    Tensor grad = op.floating("grad_output");
    return formula(op, grad, op.floating(saved));
  };
}

void addRectifiers(Table &table) {
  table.add("relu", [](const TorchOp &op) {
    require(op.dtype() != DType::Bool, "it does not take bool");
    return maximum(op.promoted("self"), 0);
  });
  table.add("threshold_backward", backward("self", [](const TorchOp &op, Tensor grad, Tensor x) {
              return where(x <= op.real("threshold"), 0, grad);
            }));
  table.add("leaky_relu", forward([](const TorchOp &op, Tensor x) {
              return where(x > 0, x, x * op.real("negative_slope"));
            }));
  table.add("leaky_relu_backward", backward("self", leakyReluBackward));
  table.add("hardtanh_backward", backward("self", [](const TorchOp &op, Tensor grad, Tensor x) {
              return where(isBetween(x, op.real("min_val"), op.real("max_val")), grad, 0);
            }));
  table.add("hardsigmoid", forward([](const TorchOp &, Tensor x) { return relu6(x + 3) / 6; }));
  table.add("hardsigmoid_backward", backward("self", [](const TorchOp &, Tensor grad, Tensor x) {
              return where(isBetween(x, -3, 3), grad * (1.0 / 6), 0);
            }));
  table.add("hardswish", forward([](const TorchOp &, Tensor x) { return x * relu6(x + 3) / 6; }));
  table.add("hardswish_backward", backward("self", [](const TorchOp &, Tensor grad, Tensor x) {
              return where(x <= -3, 0, where(x >= 3, grad, grad * (x / 3 + 0.5)));
            }));
}

void addThresholds(Table &table) {
  table.add("threshold", [](const TorchOp &op) {
    require(op.dtype() != DType::Bool, "it does not take bool");
    Tensor x = op.promoted("self");
    Tensor value = op.scalar("value", op.dtype()).widened();
    return where(x <= op.scalar("threshold", x.dtype()), value, x);
  });
  table.add("hardshrink",
            forward([](const TorchOp &op, Tensor x) { return where(isShrunk(op, x), 0, x); }));
  table.add("softshrink", forward(softShrink));
  for (StringRef name : {"hardshrink_backward", "softshrink_backward"})
    table.add(name, [](const TorchOp &op) {
      Tensor grad = op.floating(op.has("grad_out") ? "grad_out" : "grad_output");
      Tensor x = op.floating("self");
      // They differ at NaN.
      return op.builder.followsCuda() ? where(isShrunk(op, x), 0, grad)
                                      : where(abs(x) > op.promoted("lambd"), grad, 0);
    });
  table.add("_prelu_kernel", forward([](const TorchOp &op, Tensor x) {
              return where(x > 0, x, op.floating("weight") * x);
            }));
  table.add("_prelu_kernel_backward", preluBackward);
}

void addSmoothActivations(Table &table) {
  table.add("glu", [](const TorchOp &op) {
    auto [value, gate] = gluHalves(op, op.resultSizes());
    return value * gate;
  });
  table.add("glu_backward", gluBackward);
  table.add("celu", forward([](const TorchOp &op, Tensor x) {
              double alpha = op.real("alpha");
              require(alpha != 0, "'alpha' is zero");
              return where(x >= 0, x, expm1(x * (1 / alpha)) * alpha);
            }));
  table.add("sigmoid", [](const TorchOp &op) { return sigmoid(op.promoted("self")); });
  table.add("sigmoid_backward", backward("output", [](const TorchOp &, Tensor grad, Tensor y) {
              return grad * (1 - y) * y;
            }));
  table.add("tanh_backward", backward("output", [](const TorchOp &, Tensor grad, Tensor y) {
              return grad * fma(-y, y, 1);
            }));
  table.add("gelu", forward(gelu));
  table.add("gelu_backward", backward("self", geluBackward));
  table.add("silu", forward([](const TorchOp &, Tensor x) { return x / (1 + exp(-x)); }));
  table.add("silu_backward", backward("self", siluBackward));
  table.add("mish", forward([](const TorchOp &, Tensor x) { return x * tanh(softplus(x)); }));
  table.add("mish_backward", backward("self", mishBackward));
  table.add("log_sigmoid_forward", logSigmoid);
  table.add("log_sigmoid_backward", backward("self", [](const TorchOp &, Tensor grad, Tensor x) {
              return grad / (1 + exp(x));
            }));
  table.add("elu", forward(elu));
  table.add("elu_backward", backward("self_or_result", eluBackward));
  table.add("softplus", forward([](const TorchOp &op, Tensor x) {
              Tensor scaled = x * op.real("beta");
              return where(scaled > op.real("threshold"), x, softplus(scaled) / op.real("beta"));
            }));
  table.add("softplus_backward", backward("self", softplusBackward));
}

} // namespace

void addActivations(Table &table) {
  addRectifiers(table);
  addThresholds(table);
  addSmoothActivations(table);
}

} // namespace thunder::decomposition
