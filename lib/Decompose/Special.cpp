// The less common elementwise functions.

#include "Table.h"

#include <cmath>
#include <numbers>

namespace thunder::decomposition {
namespace {

using std::numbers::pi;

Rule logAddExp(StringRef power, double scale) {
  return [=](const TorchOp &op) {
    Tensor a = op.promoted("self");
    Tensor b = op.promoted("other");
    Tensor sum = maximum(a, b) + log1p(apply(power, {-abs(a - b)})) * scale;
    return where((abs(a) == INFINITY) & (a == b), a, sum);
  };
}

Rule timesLogarithm(StringRef logarithm) {
  return [=](const TorchOp &op) {
    Tensor x = op.promoted("self");
    Tensor y = op.promoted("other");
    return where(isNan(y), y, where(x == 0, 0, x * apply(logarithm, {y}).roundedTo(op.dtype())));
  };
}

/// The bounds that `eps` puts on a probability.
std::pair<Tensor, Tensor> boundsOf(const TorchOp &op) {
  Tensor low = op.promoted("eps");
  return {low, (1 - low).roundedTo(op.dtype())};
}

bool hasBounds(const TorchOp &op) { return op.has("eps") && op.real("eps") >= 0; }

Tensor logit(const TorchOp &op) {
  Tensor x = op.promoted("self");
  if (hasBounds(op)) {
    auto [low, high] = boundsOf(op);
    x = where(x < low, low, where(x > high, high, x));
  }
  return log((x / (1 - x).roundedTo(op.dtype())).roundedTo(op.dtype()));
}

Tensor logitBackward(const TorchOp &op) {
  Tensor x = op.floating("self");
  Tensor slope = op.floating("grad_output") / (x * (1 - x));
  if (!hasBounds(op))
    return where((x < 0) | (x > 1), NAN, slope);
  auto [low, high] = boundsOf(op);
  return where((x >= low) & (x <= high), slope, 0);
}

Tensor roundToDecimals(const TorchOp &op) {
  Tensor x = op.floating("self");
  int64_t decimals = op.integer("decimals");
  double scale = std::pow(10.0, std::abs(double(decimals)));
  return decimals < 0 ? apply("round", {x / scale}) * scale : apply("round", {x * scale}) / scale;
}

/// Ignores a NaN, unless both are.
Rule extremeOfNumbers(StringRef prim) {
  return [=](const TorchOp &op) {
    Tensor a = op.promoted("self");
    Tensor b = op.promoted("other");
    return where(isNan(a), b, where(isNan(b), a, apply(prim, {a, b})));
  };
}

Rule isEqualTo(double infinity) {
  return [=](const TorchOp &op) {
    Tensor x = op.tensor("self").widened();
    return isFloat(x.dtype()) ? x == infinity : op.filled(0);
  };
}

Tensor multivariateLogGamma(const TorchOp &op) {
  constexpr int64_t kMostTerms = 16;
  int64_t terms = op.integer("p");
  require(terms >= 1 && terms <= kMostTerms && op.typeOf("self").getDtype() != DType::Bool,
          "it takes numbers, and 1 to 16 terms");
  Tensor x = op.promoted("self");
  Tensor total = x.like(0);
  for (int64_t term : llvm::seq(terms))
    total = total +
            apply("lgamma", {(x - double(term) / 2).roundedTo(op.dtype())}).roundedTo(op.dtype());
  return total.roundedTo(op.dtype()) + double(terms * (terms - 1)) * std::log(pi) / 4;
}

/// With a `beta` of 0, NaN in `self` does not spread.
Tensor addOuterProduct(const TorchOp &op) {
  require(isFloat(op.dtype()), "it needs floating-point operands");
  auto step = [&](Tensor value) { return value.roundedTo(op.dtype()); };
  Tensor rows = unsqueeze(step(op.promoted("alpha") * op.promoted("vec1")), -1);
  Tensor outer = step(rows * op.promoted("vec2"));
  return op.real("beta") == 0 ? outer : step(op.promoted("beta") * op.promoted("self")) + outer;
}

/// Eager sorts where there are more than a few values to look for.
Tensor isIn(const TorchOp &op) {
  constexpr int64_t kMostValues = 32;
  Tensor elements = op.tensor("elements");
  Tensor wanted = flatten(op.tensor("test_elements"));
  require(wanted.sizes()[0].asConstant().value_or(INT64_MAX) <= kMostValues,
          "it may look for many values");
  DType common = promote({elements, wanted});
  require(elements.dtype() != DType::Bool && wanted.dtype() != DType::Bool,
          "it does not take bool");
  Tensor matches = unsqueeze(elements.roundedTo(common), -1) == wanted.roundedTo(common);
  Tensor found = Reduction(matches, elements.rank()).amax(matches);
  return op.flag("invert") ? apply("bitwise_not", {found}) : found;
}

} // namespace

void addSpecial(Table &table) {
  table.add("logaddexp", logAddExp("exp", 1));
  table.add("logaddexp2", logAddExp("exp2", std::numbers::log2e));
  for (StringRef name : {"xlogy.Tensor", "xlogy.Scalar_Self", "xlogy.Scalar_Other"})
    table.add(name, timesLogarithm("log"));
  for (StringRef name :
       {"special_xlog1py", "special_xlog1py.self_scalar", "special_xlog1py.other_scalar"})
    table.add(name, timesLogarithm("log1p"));
  table.add("special_entr", [](const TorchOp &op) {
    Tensor x = op.promoted("self");
    return where(x < 0, -INFINITY, where(x == 0, 0, -x * log(x).roundedTo(op.dtype())));
  });
  table.add("logit", logit);
  table.add("logit_backward", logitBackward);
  table.add("sinc", [](const TorchOp &op) {
    Tensor angle = op.promoted("self") * pi;
    return where(angle == 0, 1, apply("sin", {angle}) / angle);
  });
  table.add("deg2rad", [](const TorchOp &op) { return op.promoted("self") * (pi / 180); });
  table.add("rad2deg", [](const TorchOp &op) { return op.promoted("self") * (180 / pi); });
  table.add("angle", [](const TorchOp &op) {
    Tensor x = op.promoted("self");
    Operation *graph = op.builder.graph();
    Tensor isNegative = graph && graph->hasAttr("thunder.angle_by_sign")
                            ? op.builder.elementwise("signbit", x, DType::Bool)
                            : x < 0;
    return where(isNan(x), x, isNegative.to(x.dtype()) * pi);
  });
  table.add("hypot", [](const TorchOp &op) {
    return apply("hypot", {op.promoted("self"), op.promoted("other")});
  });
  table.add("heaviside", [](const TorchOp &op) {
    require(op.typeOf("self").getDtype() == op.typeOf("values").getDtype(), "it mixes dtypes");
    Tensor x = op.promoted("self");
    return where(x == 0, op.promoted("values"), (x > 0).to(x.dtype()));
  });
  table.add("round.decimals", roundToDecimals);
  table.add("fmax", extremeOfNumbers("maximum"));
  table.add("fmin", extremeOfNumbers("minimum"));
  table.add("isposinf", isEqualTo(INFINITY));
  table.add("isneginf", isEqualTo(-INFINITY));
  table.add("mvlgamma", multivariateLogGamma);
  table.add("addr", addOuterProduct);
  table.add("isin.Tensor_Tensor", isIn);
}

} // namespace thunder::decomposition
