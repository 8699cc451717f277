// Graphs that go through the whole pipeline and run on generated kernels.

#include "Harness.h"

#include "thunder/Runtime/Program_generated.h"

namespace thunder::test {
namespace {

std::string compileToKernels(std::string_view text) {
  std::string bytes = compile(text, "thunder-pipeline{executors=cpu threads=2}");
  EXPECT_FALSE(format::UnPackProgram(bytes.data())->kernels.empty());
  return bytes;
}

TEST(Pipeline, KernelsAndOperatorsShareDynamicSizes) {
  Program program(compileToKernels(R"(
    !x = !thunder.tensor<[s0, 16], f32>
    !w = !thunder.tensor<[16, 16], f32>
    !sums = !thunder.tensor<[s0], f32>
    func.func @graph(%x: !x, %w: !w) -> (!x, !sums) {
      %product = thunder.call "aten::mm"(%x, %w) : (!x, !w) -> !x
      %shifted = thunder.aten.add.Tensor(%product, %x, alpha = 2) : (!x, !x) -> !x
      %y = thunder.aten.relu(%shifted) : (!x) -> !x
      %sums = thunder.aten.sum.dim_IntList(%y, [1]) : (!x) -> !sums
      return %y, %sums : !x, !sums
    })"));
  at::Tensor w = ramp({16, 16}).remainder(5) - 2;
  for (int64_t rows : {2, 37, 10000}) {
    at::Tensor x = ramp({rows, 16}).remainder(7) - 3;
    at::Tensor y = (x.mm(w) + 2 * x).relu();
    Stack results = program.run({x, w});
    EXPECT_TRUE(matches(results.at(0), y));
    EXPECT_TRUE(matches(results.at(1), y.sum(1)));
  }
}

TEST(Pipeline, AKernelFollowsASizeThatDependsOnData) {
  Program program(compileToKernels(R"(
    !x = !thunder.tensor<[8], f32>
    !found = !thunder.tensor<[s0, 1], i64>
    func.func @graph(%x: !x) -> !found {
      %found = thunder.call "aten::nonzero"(%x) binds : (!x) -> !found
      %y = thunder.aten.add.Tensor(%found, size<s0>) : (!found) -> !found
      return %y : !found
    })"));
  for (const at::Tensor &x : {ramp({8}).remainder(3), ramp({8}) * 0})
    EXPECT_TRUE(matches(program.run({x}).at(0), x.nonzero() + x.count_nonzero()));
}

TEST(Pipeline, ABadIndexRaisesAtItsLineAndTheProgramLivesOn) {
  Program program(compileToKernels(R"(
    !table = !thunder.tensor<[6, 4], f32>
    !ids = !thunder.tensor<[3], i64>
    !rows = !thunder.tensor<[3, 4], f32>
    func.func @graph(%table: !table, %ids: !ids) -> !rows {
      %rows = thunder.aten.embedding(%table, %ids) : (!table, !ids) -> !rows
          loc("F.embedding"("demo.py":4:0))
      %y = thunder.aten.neg(%rows) : (!rows) -> !rows loc("torch.neg"("demo.py":5:0))
      return %y : !rows
    })"));
  at::Tensor table = ramp({6, 4});
  at::Tensor ids = ramp({3}).to(at::kLong);
  EXPECT_TRUE(raises<c10::IndexError>("index out of range in self (demo.py:4: F.embedding)",
                                      [&] { program.run({table, ids + 4}); }));
  EXPECT_TRUE(matches(program.run({table, ids}).at(0), -table.slice(0, 0, 3)));
}

} // namespace
} // namespace thunder::test
