#include "thunder/Support/Expr.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace thunder {

void PrintTo(const Expr &expr, std::ostream *stream) { // NOLINT(readability-identifier-naming)
  *stream << expr.str();
}

namespace {

using Kind = Expr::Kind;

const Expr s0 = Expr::variable(Kind::Size, 0);
const Expr s1 = Expr::variable(Kind::Size, 1);
const Expr n0 = Expr::variable(Kind::Number, 0);

TEST(Expr, EqualPolynomialsAreEqualAndHashAlike) {
  Expr factored = (s0 + s1) * (s0 - s1);
  Expr expanded = s0 * s0 - s1 * s1;
  EXPECT_EQ(factored, expanded);
  EXPECT_EQ(hash_value(factored), hash_value(expanded));
  EXPECT_NE(s0, n0);
  EXPECT_EQ((s0 + 3 - s0).asConstant(), 3);
}

TEST(Expr, DivisionRoundsDown) {
  EXPECT_EQ(floorDiv(-7, 2), -4);
  EXPECT_EQ(mod(-7, 2), 1);
  EXPECT_EQ(mod(7, -2), -1);
  EXPECT_EQ(ceilDiv(7, 2), 4);
}

TEST(Expr, MultiplesLeaveADivision) {
  EXPECT_EQ(floorDiv(s0 * s1 * 6, s1 * 2), s0 * 3);
  EXPECT_EQ(floorDiv(s0 * 4 + 5, 2), s0 * 2 + 2);
  EXPECT_EQ(mod(s0 * 4 + s1, 2), mod(s1, 2));
  EXPECT_EQ(floorDiv(floorDiv(s0, 2), 3), floorDiv(s0, 6));
  EXPECT_EQ((s0 * s1 + s1).divideExactly(s0 + 1), s1);
  EXPECT_EQ(s0.divideExactly(2), std::nullopt);
}

TEST(Expr, DivisionByZeroIsLeftForRunTime) {
  EXPECT_FALSE(floorDiv(1, 0).isConstant());
  EXPECT_FALSE(mod(s0, 0).isConstant());
}

TEST(Expr, OnlySizesAreKnownToBeNonNegative) {
  EXPECT_EQ(max(s0, 0), s0);
  EXPECT_EQ(min(s0 + 1, s0), s0);
  EXPECT_NE(max(n0, 0), n0);
  EXPECT_TRUE(max(n0, 0).isNonNegative());
  EXPECT_FALSE((s0 - 1).isNonNegative());
}

TEST(Expr, PrintsAsIROrAsPython) {
  Expr expr = floorDiv(s0 + 1, 2) * 3 - n0;
  EXPECT_EQ(expr.str(), "-n0 + 3*floordiv(s0 + 1, 2)");
  EXPECT_EQ(expr.str(Expr::Syntax::Python), "-n0 + 3*((s0 + 1) // 2)");
}

/// An expression, and its value as plain arithmetic finds it.
struct Sample {
  Expr expr;
  int64_t value;
};

Sample combine(unsigned operation, const Sample &a, const Sample &b) {
  int64_t quotient = b.value == 0 ? 0 : int64_t(std::floor(double(a.value) / double(b.value)));
  Sample sum{a.expr + b.expr, a.value + b.value};
  switch (operation) {
  case 0:
    return {a.expr * b.expr, a.value * b.value};
  case 1:
    return {max(a.expr, b.expr), std::max(a.value, b.value)};
  case 2:
    return {min(a.expr, b.expr), std::min(a.value, b.value)};
  case 3:
    return b.value == 0 ? sum : Sample{floorDiv(a.expr, b.expr), quotient};
  case 4:
    return b.value == 0 ? sum : Sample{mod(a.expr, b.expr), a.value - quotient * b.value};
  default:
    return sum;
  }
}

TEST(Expr, SimplifyingKeepsTheValue) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure has to repeat
  std::mt19937 random(0);
  auto between = [&](int low, int high) { return low + int(random() % (high - low + 1)); };
  for (int round = 0; round < 20000; ++round) {
    std::vector<Sample> samples{{s0, between(0, 9)}, {s1, between(0, 9)}, {n0, between(-9, 9)}};
    for (int constant : {between(-4, 8), between(1, 6)})
      samples.push_back({constant, constant});
    auto any = [&] { return samples[random() % samples.size()]; };
    for (int step = 0; step < 4; ++step)
      samples.push_back(combine(between(0, 6), any(), any()));

    Expr value = samples.back().expr.substitute([&](const Expr::Atom &variable) {
      return Expr(samples[variable.kind == Kind::Number ? 2 : variable.id].value);
    });
    ASSERT_EQ(value, samples.back().value) << samples.back().expr.str();
  }
}

} // namespace
} // namespace thunder
