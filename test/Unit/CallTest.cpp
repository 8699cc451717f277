// Operators, scalar functions and callbacks.

#include "Harness.h"

#include <ATen/autocast_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/max_pool2d.h>

namespace thunder::test {
namespace {

/// A graph of one call on `%x`, with a result that is handed on unchecked.
std::string callOnX(const std::string &call, const std::string &operandTypes = "!x") {
  return compile("!x = !thunder.tensor<[s0, s1], f32>\n"
                 "func.func @graph(%x: !x) -> !thunder.object {\n"
                 "  %y = thunder.call " +
                 call + " : (" + operandTypes +
                 ") -> !thunder.object\n"
                 "  return %y : !thunder.object\n"
                 "}");
}

IValue runOn(const at::Tensor &x, const std::string &call, const std::string &operandTypes = "!x") {
  return Program(callOnX(call, operandTypes)).run({x}).at(0);
}

TEST(Operator, TakesPositionsKeywordsAndDefaults) {
  at::Tensor x = ramp({2, 3});
  EXPECT_TRUE(matches(runOn(x, R"("aten::add.Tensor"(%x, %x, alpha = 3))", "!x, !x"), x * 4));
  EXPECT_TRUE(matches(runOn(x, R"("aten::sum.dim_IntList"(%x, [1], dtype = dtype<f64>))"),
                      x.sum(1).to(at::kDouble)));
  EXPECT_TRUE(matches(runOn(x, R"("aten::neg.default"(%x))"), -x));
}

TEST(Operator, ConvertsArgumentsToTheSchemasTypes) {
  at::Tensor x = ramp({4, 4});
  EXPECT_TRUE(matches(runOn(x, R"("aten::dropout"(%x, 0, 0))"), x));
  EXPECT_TRUE(matches(runOn(x, R"("aten::cat"([%x, %x], 1))", "!x, !x"), at::cat({x, x}, 1)));
  EXPECT_TRUE(matches(runOn(x, R"("aten::view"(%x, [size<s0*s1>, 1]))"), x.view({16, 1})));
  EXPECT_TRUE(matches(runOn(x.unsqueeze(0), R"("aten::max_pool2d"(%x, 2))"),
                      at::max_pool2d(x.unsqueeze(0), 2)));
  EXPECT_TRUE(matches(runOn(x, R"("aten::_to_copy"(%x, dtype = dtype<i8>, layout = layout<strided>,
      device = device<"cpu">, memory_format = memory_format<contiguous_format>))"),
                      x.to(at::kChar)));
  at::Tensor order = ramp({4, 1}).to(at::kLong);
  EXPECT_TRUE(
      matches(runOn(order.repeat({1, 4}), R"("aten::index.Tensor"(%x, [none, %x]))", "!x, !x"),
              order.view({4, 1, 1}).expand({4, 4, 4})));
}

TEST(Operator, PromotesANumberInATensorParameterAsPythonDoes) {
  at::Tensor x = ramp({2, 3}).to(at::kInt);
  EXPECT_TRUE(matches(runOn(x, R"("aten::mul.Tensor"(%x, 0.5))"), x.to(at::kFloat) / 2));
  EXPECT_TRUE(matches(runOn(x, R"("aten::add.Tensor"(%x, size<s1>))"), x + 3));
  EXPECT_TRUE(runOn(x, R"("aten::mul.Tensor"(%x, -0.0))").toTensor().signbit().all().item<bool>());
}

TEST(Operator, AMalformedCallFailsAtLoad) {
  auto load = [](const char *call) { return [call] { Program program(callOnX(call)); }; };
  EXPECT_TRUE(
      raises("aten::nope, which is not registered (test.mlir:3)", load(R"("aten::nope"(%x))")));
  EXPECT_TRUE(raises<c10::TypeError>("missing argument 'mat2'", load(R"("aten::mm"(%x))")));
  EXPECT_TRUE(raises<c10::TypeError>("too many arguments", load(R"("aten::neg"(%x, 1))")));
  EXPECT_TRUE(raises<c10::TypeError>("unexpected argument 'a'", load(R"("aten::sum"(%x, a = 1))")));
  EXPECT_TRUE(
      raises<c10::TypeError>("expected int, but got str", load(R"("aten::cumsum"(%x, "a"))")));
  EXPECT_TRUE(raises<c10::TypeError>("expected a DType", load(R"("aten::sum"(%x, dtype = 99))")));
}

TEST(Operator, AnErrorKeepsItsTypeAndGainsTheUsersLine) {
  Program program(compile(R"(
    !x = !thunder.tensor<[2], f32>
    func.func @graph(%x: !x) -> !x {
      %y = thunder.call "aten::cumsum"(%x, 5) : (!x) -> !x
          loc("Tensor.cumsum"("demo.py":4:0))
      return %y : !x
    })"));
  EXPECT_TRUE(raises<c10::IndexError>("but got 5) (demo.py:4: Tensor.cumsum)",
                                      [&] { program.run({ramp({2})}); }));
}

TEST(Operator, RunsWithoutAutogradOrAutocast) {
  at::Tensor x = ramp({2, 2}).clone().requires_grad_();
  at::autocast::set_autocast_enabled(at::kCPU, true);
  at::Tensor y = runOn(x, R"("aten::mm"(%x, %x))", "!x, !x").toTensor();
  EXPECT_TRUE(at::autocast::is_autocast_enabled(at::kCPU));
  at::autocast::set_autocast_enabled(at::kCPU, false);
  EXPECT_EQ(y.scalar_type(), at::kFloat);
  EXPECT_FALSE(y.requires_grad());
}

TEST(Operator, ListsAreFlattenedAndUndefinedTensorsAreNone) {
  Program program(compile(R"(
    !x = !thunder.tensor<[2, 2], f32>
    !row = !thunder.tensor<[2], f32>
    func.func @graph(%x: !x) -> (!row, none, !row) {
      %rows:2 = thunder.call "aten::unbind.int"(%x) aliases : (!x) -> (!row, !row)
      %g:3 = thunder.call "aten::native_layer_norm_backward"(%x, %x, [2], %rows#0, %rows#0, %rows#0,
          %rows#0, [false, false, true]) : (!x, !x, !row, !row, !row, !row) -> (none, !row, !row)
      return %rows#1, %g#0, %g#2 : !row, none, !row
    })"));
  at::Tensor x = ramp({2, 2});
  Stack results = program.run({x});
  EXPECT_TRUE(matches(results.at(0), x[1]));
  EXPECT_TRUE(results.at(1).isNone());
  EXPECT_TRUE(matches(results.at(2), x.sum(0)));
}

TEST(Operator, BindsSizesThatDependOnData) {
  Program program(compile(R"(
    !x = !thunder.tensor<[s0], f32>
    !found = !thunder.tensor<[s1, 1], i64>
    !flat = !thunder.tensor<[s1], i64>
    func.func @graph(%x: !x) -> (!flat, !thunder.int<s0 - s1>) {
      %found = thunder.call "aten::nonzero"(%x) binds : (!x) -> !found
      %flat = thunder.prims.reshape %found : !found -> !flat
      %zeros = thunder.size : !thunder.int<s0 - s1>
      return %flat, %zeros : !flat, !thunder.int<s0 - s1>
    })"));
  for (const at::Tensor &x : {ramp({7}).remainder(3), ramp({4}) * 0}) {
    Stack results = program.run({x});
    EXPECT_TRUE(matches(results.at(0), x.nonzero().flatten()));
    EXPECT_EQ(results.at(1).toInt(), x.eq(0).sum().item<int64_t>());
  }
}

IValue scalar(const std::string &call) {
  return Program(compile("func.func @graph() -> !thunder.object {\n"
                         "  %y = thunder.scalar " +
                         call +
                         " : () -> !thunder.object\n"
                         "  return %y : !thunder.object\n"
                         "}"))
      .run({})
      .at(0);
}

TEST(Scalar, GivesPythonsValuesAndTypes) {
  const std::pair<const char *, IValue> cases[] = {
      {R"("add"(true, true))", 2},
      {R"("sub"(1, 0.5))", 0.5},
      {R"("truediv"(6, 4))", 1.5},
      {R"("floordiv"(-7, 2))", -4},
      {R"("floordiv"(1.0, 0.1))", 9.0},
      {R"("mod"(7, -2))", -1},
      {R"("mod"(-7.5, 2))", 0.5},
      {R"("pow"(-2, 63))", INT64_MIN},
      {R"("pow"(2, -1))", 0.5},
      {R"("and_"(true, false))", false},
      {R"("xor"(6, 3))", 5},
      {R"("rshift"(-8, 100))", -1},
      {R"("lshift"(3, 4))", 48},
      {R"("abs"(-3))", 3},
      {R"("round"(2.5))", 2},
      {R"("round"(2.675, 2))", 2.67},
      {R"("round"(1250, -2))", 1200},
      {R"("ceil"(-1.5))", -1},
      {R"("sqrt"(9))", 3.0},
      {R"("log2"(8))", 3.0},
      {R"("sym_sum"([1, 2, 3]))", 6},
      {R"("sym_max"(3, 2.0))", 3.0},
      {R"("sym_ite"(false, 1, 2))", 2},
      {R"("sym_not"(0))", true},
      {R"("gt"(9007199254740993, 9007199254740992.0))", true}};
  for (const auto &[call, expected] : cases) {
    IValue actual = scalar(call);
    EXPECT_EQ(actual.tagKind(), expected.tagKind()) << call;
    EXPECT_EQ(actual, expected) << call;
  }
}

TEST(Scalar, RaisesWherePythonDoesOrAnIntOverflows) {
  auto run = [](const char *call) { return [call] { scalar(call); }; };
  EXPECT_TRUE(raises("ZeroDivisionError", run(R"("truediv"(1, 0))")));
  EXPECT_TRUE(raises("ZeroDivisionError", run(R"("mod"(1, 0))")));
  EXPECT_TRUE(raises("OverflowError", run(R"("pow"(2, 63))")));
  EXPECT_TRUE(raises("OverflowError", run(R"("floordiv"(-9223372036854775808, -1))")));
  EXPECT_TRUE(raises("OverflowError", run(R"("floor"(inf))")));
  EXPECT_TRUE(raises<c10::ValueError>("math domain error", run(R"("log"(0))")));
  EXPECT_TRUE(raises<c10::TypeError>("add takes 2 arguments", run(R"("add"(1))")));
  EXPECT_TRUE(raises<c10::TypeError>("takes numbers", run(R"("neg"("a"))")));
}

const char *const kCallback = R"(
  !x = !thunder.tensor<[2, 3], f32>
  !flat = !thunder.tensor<[6], f32>
  func.func @graph(%x: !x) -> !flat {
    %y = thunder.callback "host"(%x, scale = 2.0) : (!x) -> !x
    %flat = thunder.prims.reshape %y : !x -> !flat
    return %flat : !flat
  })";

TEST(Callback, IsResolvedByNameAndGetsItsArguments) {
  Program program(compile(kCallback), [](const runtime::CallbackSite &site) {
    EXPECT_EQ(site.name, "host");
    EXPECT_EQ(site.keywords, std::vector<std::string>{"scale"});
    return everyCallback([](Stack &stack) {
      stack = {c10::ivalue::Tuple::create(stack.at(0).toTensor() * stack.at(1).toDouble())};
    })(site);
  });
  EXPECT_TRUE(matches(program.run({ramp({2, 3})}).at(0), ramp({6}) * 2));
  EXPECT_TRUE(raises("needs the callback 'host'", [] { Program missing(compile(kCallback)); }));
}

TEST(Callback, AResultIsMadeToAgreeWithItsType) {
  Stack reply;
  Program program(compile(kCallback), everyCallback([&](Stack &stack) { stack = reply; }));
  auto run = [&] { return program.run({ramp({2, 3})}).at(0); };
  reply = {ramp({3, 2}).t().to(at::kDouble)};
  EXPECT_TRUE(matches(run(), ramp({3, 2}).t().flatten()));
  reply = {ramp({3, 2})};
  EXPECT_TRUE(raises("result 0 has sizes [3, 2], but the program expects [2, 3]", run));
  reply = {1, 2};
  EXPECT_TRUE(raises("returned 2 values", run));
}

TEST(Callback, MayRunItsOwnProgramAndThrowAnything) {
  int depth = 0;
  Program program(compile(kCallback), everyCallback([&](Stack &stack) {
                    if (++depth > 3)
                      throw std::domain_error("from the host");
                    at::Tensor x = stack[0].toTensor() + 1;
                    stack = {depth < 3 ? program.run({x})[0].toTensor().view({2, 3}) : x};
                  }));
  EXPECT_TRUE(matches(program.run({ramp({2, 3})}).at(0), ramp({6}) + 3));
  EXPECT_THROW(program.run({ramp({2, 3})}), std::domain_error);
}

} // namespace
} // namespace thunder::test
