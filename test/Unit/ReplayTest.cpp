// Recording and replaying GPU kernels, on a stand-in for a device that captures as CUDA does.

#include "CudaFixture.h"

#include <ATen/Context.h>
#include <c10/util/ScopeExit.h>

#include <future>

namespace thunder::test {
namespace {

struct Recorder final : runtime::GraphRecorder {
  Replay record(c10::Device, const std::function<bool()> &work) override {
    auto capture = std::make_shared<FakeCapture>();
    fakeDevice().capture = capture.get();
    bool succeeded = work();
    fakeDevice().capture = nullptr;
    if (!succeeded)
      return nullptr;
    return [capture] {
      for (const std::function<void()> &step : capture->work)
        step();
    };
  }
};

class Replays : public Cuda {
protected:
  /// Each kernel adds one.
  void SetUp() override {
    Cuda::SetUp();
    driver.onLaunch = [](const RecordedLaunch &launch) {
      if (launch.kernel == "first")
        enqueue([arguments = launch.arguments] {
          const auto *operand = std::bit_cast<const float *>(arguments[Operand]);
          std::transform(operand, operand + arguments[Symbol],
                         std::bit_cast<float *>(arguments[Result]), [](float x) { return x + 1; });
        });
    };
  }

  /// With new values at a new address each time.
  void expectRightResults(int calls) {
    for (int call = 0; call < calls; ++call) {
      at::Tensor values = ramp({300}) + int64_t(inputs.size());
      IValue y = program.run({inputs.emplace_back(onDevice(values))}).at(0);
      EXPECT_TRUE(onHost(y.toTensor()).equal(values + 3)) << "call " << inputs.size();
    }
  }

  std::shared_ptr<Recorder> recorder = std::make_shared<Recorder>();
  Program program{Graph{.body = kThreeLaunches}.bytes(), {}, {.recorder = recorder}};
  std::vector<at::Tensor> inputs;
};

TEST_F(Replays, KernelsAreRecordedOnceButNotWithinTheHostsCapture) {
  for (int call = 0; call < 8; ++call)
    EXPECT_TRUE(onHost(program.run({x}).at(0).toTensor()).equal(onHost(x) + 3));
  EXPECT_EQ(driver.launches.size(), 5U * 6);
  EXPECT_EQ(recorder->recordings, 1);
  EXPECT_EQ(recorder->bytesCopiedIn, 0);
  EXPECT_EQ(recorder->bytesCopiedOut, 4 * 1200);

  beginCapture();
  program.run({x});
  EXPECT_EQ(driver.launches.size(), 6U * 6);
  EXPECT_EQ(recorder->replays, 4);
}

TEST_F(Replays, DeterministicModeDoesNotFillOverTheInputsThatAreCopiedIn) {
  at::globalContext().setDeterministicAlgorithms(true, false);
  auto restore =
      c10::make_scope_exit([] { at::globalContext().setDeterministicAlgorithms(false, false); });
  expectRightResults(8);
  EXPECT_EQ(recorder->bytesCopiedIn, 4 * 1200);
}

TEST_F(Replays, AnInputThatIsCopiedInKeepsItsAlignment) {
  for (int64_t offset : {0, 1}) {
    for (int call = 0; call < 6; ++call) {
      at::Tensor input = inputs.emplace_back(onDevice(ramp({301}) + call));
      input.unsafeGetTensorImpl()->set_sizes_and_strides(x.sizes(), x.strides(), offset);
      EXPECT_TRUE(onHost(program.run({input}).at(0).toTensor()).equal(onHost(input) + 3));
    }
    // The first launch of the six that were recorded.
    EXPECT_EQ(driver.launches.end()[-6].arguments[Operand] % 16, 4 * offset);
  }
  EXPECT_EQ(recorder->recordings, 2);
  EXPECT_EQ(recorder->bytesCopiedIn, recorder->replays * 1200);
}

TEST_F(Replays, ADrawIsPartOfTheGraph) {
  std::string draw = R"(
    %state = thunder.call "thunder_rng::reserve"(device<"cuda:0">, "fill", [0], [1], 4, %a, 0, 0)
        random : (!x) -> !thunder.tensor<[4], i64, "cuda:0">)";
  std::string body = kThreeLaunches;
  body.insert(body.find("%b ="), draw + "\n");
  Program drawing(Graph{.body = body}.bytes(), {}, {.recorder = recorder});
  for (int call = 0; call < 8; ++call)
    drawing.run({x});
  EXPECT_EQ(recorder->replays, 4);
  EXPECT_EQ(driver.launches.size(), 5U * 7);
}

TEST_F(Replays, AThreadRunsPlainlyOnceBeforeItRecords) {
  expectRightResults(4);
  std::async(std::launch::async, [&] {
    expectRightResults(1);
    EXPECT_EQ(recorder->recordings, 0);
    expectRightResults(1);
    EXPECT_EQ(recorder->recordings, 1);
  }).get();
  std::async(std::launch::async, [&] { expectRightResults(1); }).get();
  EXPECT_EQ(recorder->replays, 2);
}

} // namespace
} // namespace thunder::test
