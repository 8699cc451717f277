// Loading and launching GPU kernels, against stand-ins for the driver and for PyTorch's devices.

#include "CudaFixture.h"

#include <torch/csrc/profiler/stubs/base.h>

#include <future>

namespace thunder::test {
namespace {

TEST_F(Cuda, PhasesGetTheirGridsAndArguments) {
  IValue y = Program(Graph().bytes()).run({x}).at(0);
  EXPECT_EQ(y.toTensor().device(), c10::Device("cuda:0"));
  EXPECT_EQ(fakeDevice().allocations, (std::vector<size_t>{1200, 2400}));
  ASSERT_EQ(driver.launches.size(), 2U);
  const RecordedLaunch &first = driver.launches[0];
  const RecordedLaunch &second = driver.launches[1];
  EXPECT_EQ(std::tuple(first.kernel, first.blocks, first.threads), std::tuple("first", 3U, 128U));
  EXPECT_EQ(std::tuple(second.kernel, second.blocks, second.threads),
            std::tuple("second", 1U, 32U));
  EXPECT_EQ(first.arguments[Operand], address(x));
  EXPECT_EQ(first.arguments[Result], address(y));
  EXPECT_NE(first.arguments[Workspace], 0);
  EXPECT_EQ(first.arguments[Symbol], 300);
  EXPECT_EQ(first.arguments, second.arguments);
}

TEST_F(Cuda, AnEmptyGridIsSkippedAndAHugeOneRaises) {
  Program(Graph().bytes()).run({onDevice(ramp({0}))});
  EXPECT_TRUE(driver.launches.empty());
  Program program(Graph{.blocks = "2147483647 + floordiv(s0, 300)"}.bytes());
  EXPECT_TRUE(raises("needs 2147483648 blocks", [&] { program.run({x}); }));
  program.run({onDevice(ramp({1}))});
  EXPECT_EQ(driver.launches.at(0).blocks, unsigned(INT32_MAX));
}

TEST_F(Cuda, APhaseGetsItsScratchAsSharedMemoryEvenInACapture) {
  Program program(Graph{.sharedBytes = "4*s0"}.bytes());
  beginCapture();
  for (int64_t length : {100, 20000, 300, 25000}) {
    driver.launches.clear();
    program.run({onDevice(ramp({length}))});
    EXPECT_EQ(driver.launches.at(0).sharedBytes, 4 * length);
    EXPECT_EQ(driver.launches.at(1).sharedBytes, 0U);
  }
  EXPECT_TRUE(raises("cuFuncSetAttribute", [&] { program.run({onDevice(ramp({30000}))}); }));
}

TEST_F(Cuda, EachCallAsksForTheCurrentStream) {
  Program program(Graph().bytes());
  for (void *stream : {static_cast<void *>(&sideStream), static_cast<void *>(nullptr)}) {
    fakeDevice().stream = stream;
    program.run({x});
    EXPECT_EQ(driver.launches.back().stream, stream);
  }
}

TEST_F(Cuda, AModuleIsLoadedOnceForEachDeviceAndDiesWithTheProgram) {
  {
    Program program(Graph{.device = "cuda"}.bytes());
    EXPECT_EQ(driver.loads, 0);
    for (c10::DeviceIndex device : {0, 1, 0, 1}) {
      fakeDevice().current = device;
      EXPECT_EQ(program.run({onDevice(ramp({4}), device)}).at(0).toTensor().get_device(), device);
      EXPECT_EQ(driver.launches.back().device, device);
    }
    EXPECT_EQ(driver.loads, 2);
    EXPECT_TRUE(raises("runs on cuda:1, but has an operand on cuda:0", [&] { program.run({x}); }));
  }
  EXPECT_EQ(driver.unloads, 2);
}

TEST_F(Cuda, ADeclaredDeviceNeedNotBeCurrent) {
  Program program(Graph{.device = "cuda:1"}.bytes());
  program.run({onDevice(ramp({4}), 1)});
  EXPECT_EQ(driver.launches.back().device, 1);
  EXPECT_TRUE(raises("is on cuda:0, but the program expects", [&] { program.run({x}); }));
  EXPECT_TRUE(raises("is on cpu, but the program expects", [&] { program.run({ramp({4})}); }));
}

TEST_F(Cuda, ACubinIsPreferredAndPtxIsTheFallback) {
  Program(Graph{.cubin = kGoodCubin}.bytes()).run({x});
  EXPECT_EQ(driver.launches.back().image, kGoodCubin);
  Program(Graph{.cubin = "another GPU's cubin"}.bytes()).run({x});
  EXPECT_EQ(driver.launches.back().image, kGoodPtx);
}

TEST_F(Cuda, BadPtxRaisesWithTheCompilersLog) {
  Program program(Graph{.ptx = "bad PTX"}.bytes());
  EXPECT_TRUE(raises("CUDA_ERROR_INVALID_PTX (in words) for the program's PTX:\nline 1; fatal: "
                     "syntax error (demo.py:4: torch.op)",
                     [&] { program.run({x}); }));
}

TEST_F(Cuda, AKernelWithMoreThan4KBOfParametersIsRefused) {
  std::string ptx = std::string(kGoodPtx) + " .entry wide(.param .u64 p";
  for (int parameter = 1; parameter < 512; ++parameter)
    ptx += ", .param .u64 p";
  Program(Graph{.ptx = ptx + ")"}.bytes()).run({x});
  Program program(Graph{.ptx = ptx + ", .param .u64 p)"}.bytes());
  EXPECT_TRUE(raises("uses too much parameter space", [&] { program.run({x}); }));
}

TEST_F(Cuda, AFailureNamesItsEntryPointAndTheProgramLivesOn) {
  fakeDevice().stream = &sideStream;
  for (std::string name :
       {"cuCtxGetCurrent", "cuCtxPushCurrent_v2", "cuThreadExchangeStreamCaptureMode",
        "cuModuleLoadDataEx", "cuModuleGetFunction", "cuStreamIsCapturing", "cuLaunchKernel"}) {
    Program program(Graph().bytes());
    driver = {.failing = name};
    EXPECT_TRUE(raises(name + " returned CUDA_ERROR_OUT_OF_MEMORY", [&] { program.run({x}); }));
    EXPECT_TRUE(isThreadUntouched()) << name;
    driver.failing.clear();
    program.run({x});
    EXPECT_EQ(driver.launches.size(), 2U) << name;
    EXPECT_EQ(driver.loads, 1) << name;
  }
}

TEST_F(Cuda, AFailureToReachADeviceIsNamed) {
  // No context of this device is remembered, because the driver has none.
  Program program(Graph{.device = "cuda:2"}.bytes());
  auto run = [&] { program.run({onDevice(ramp({4}), 2)}); };
  EXPECT_TRUE(raises("cuDeviceGet returned error 101", run));
  driver.failing = "cuInit";
  EXPECT_TRUE(raises("cuInit returned CUDA_ERROR_OUT_OF_MEMORY", run));
}

TEST_F(Cuda, AFailureToRestoreTheContextIsNamed) {
  Program program(Graph().bytes());
  driver.failing = "cuCtxPopCurrent_v2";
  // That leaves its context on the thread.
  auto run = [&] { std::async(std::launch::async, [&] { program.run({x}); }).get(); };
  EXPECT_TRUE(raises("cuCtxPopCurrent_v2 returned", run));
  driver.failing.clear();
}

TEST_F(Cuda, AFailureToUnloadWarnsUnlessTheDriverIsGone) {
  std::string bytes = Graph().bytes();
  auto warningAtDeath = [&](FakeDriver then) {
    testing::internal::CaptureStderr();
    {
      Program program(bytes);
      program.run({x});
      driver = std::move(then);
    }
    driver = {};
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_NE(warningAtDeath({.failing = "cuModuleUnload"}).find("cuModuleUnload returned"),
            std::string::npos);
  EXPECT_EQ(warningAtDeath({.isShutDown = true}), "");
}

TEST_F(Cuda, ThreadsWithoutAContextShareOneModule) {
  Program program(Graph().bytes());
  std::vector<std::future<bool>> threads(8);
  for (std::future<bool> &thread : threads)
    thread = std::async(std::launch::async, [&] {
      program.run({x});
      return isThreadUntouched();
    });
  for (std::future<bool> &thread : threads)
    EXPECT_TRUE(thread.get());
  EXPECT_EQ(driver.launches.size(), 16U);
  EXPECT_EQ(driver.loads, 1);
}

TEST_F(Cuda, ACaptureSurvivesLoadingAndItsKernelsOutliveTheProgram) {
  {
    Program program(Graph().bytes());
    beginCapture();
    program.run({x});
    EXPECT_EQ(driver.launches.back().stream, &sideStream);
    driver.capturing = nullptr;
  }
  EXPECT_EQ(driver.unloads, 0);
}

TEST_F(Cuda, AProgramThatDiesDuringACaptureIsUnloadedLater) {
  {
    Program program(Graph().bytes());
    program.run({x});
    beginCapture();
  }
  EXPECT_EQ(driver.unloads, 0);
  driver.capturing = nullptr;
  Program(Graph().bytes()).run({x});
  EXPECT_EQ(driver.unloads, 2);
}

TEST_F(Cuda, ADeadBufferIsTakenOver) {
  IValue y = Program(Graph{.body = R"(
    %a = thunder.launch "nvFusion0" @kernel(%x) : (!x) -> !x
    %y = thunder.launch "nvFusion1" @kernel(%a) : (!x) -> !x)"}
                         .bytes())
                 .run({x})
                 .at(0);
  EXPECT_EQ(driver.launches.back().arguments[Operand], address(y));
  EXPECT_EQ(driver.launches.back().arguments[Result], address(y));
  EXPECT_EQ(driver.loads, 1);
}

TEST_F(Cuda, ASpareIsTakenOverOnlyOnItsOwnDevice) {
  std::string bytes = Graph{.body = R"(
    %spare = thunder.callback "make"() ordered : () -> !x
    %y = thunder.launch "nvFusion0" @kernel(%x) : (!x) -> !x)"}
                          .bytes();
  for (c10::DeviceIndex device : {0, 1}) {
    int64_t spare = 0;
    Program program(bytes, everyCallback([&](Stack &stack) {
                      // Another dtype needs another tensor over the same storage.
                      stack = {onDevice(ramp({300}).to(at::kInt), device)};
                      spare = address(stack[0]);
                    }));
    at::Tensor y = program.run({x}).at(0).toTensor();
    EXPECT_EQ(address(y) == spare, device == 0);
    EXPECT_EQ(y.key_set(), x.key_set());
    EXPECT_EQ(y.device(), x.device());
  }
}

TEST_F(Cuda, AnInputOfOtherStridesIsCopiedOnItsDeviceAndViewsShareMemory) {
  Program program(Graph{.body = R"(
    %y = thunder.prims.slice %x starts [0] steps [1] : !x -> !x)"}
                      .bytes());
  EXPECT_EQ(address(program.run({x}).at(0)), address(x));
  at::Tensor y = program.run({onDevice(ramp({8}).slice(0, 0, 8, 2))}).at(0).toTensor();
  EXPECT_EQ(y.device(), x.device());
  EXPECT_TRUE(y.is_contiguous());
  EXPECT_TRUE(matches(onHost(y), ramp({4}) * 2));
}

/// Holds the ranges, with a ")" for the end of each.
struct Nvtx final : torch::profiler::impl::ProfilerStubs {
  using Event = torch::profiler::impl::ProfilerVoidEventStub;
  void record(c10::DeviceIndex *, Event *, int64_t *) const override {}
  float elapsed(const Event *, const Event *) const override { return 0; }
  void mark(const char *) const override {}
  void rangePush(const char *name) const override { log.emplace_back(name); }
  void rangePop() const override { log.emplace_back(")"); }
  bool enabled() const override { return true; }
  void onEachDevice(std::function<void(int)>) const override {}
  void synchronize() const override {}

  mutable std::vector<std::string> log;
};

TEST_F(Cuda, EachStepOfACallWithACudaInputHasAnNvtxRange) {
  static Nvtx nvtx;
  torch::profiler::impl::registerCUDAMethods(&nvtx);
  std::string onCpu = compile(R"(!x = !thunder.tensor<[3], f32>
      func.func @graph(%x: !x) -> !x {
        %y = thunder.call "aten::neg"(%x) : (!x) -> !x
        return %y : !x })");
  Program(onCpu, {}, {.nvtx = true}).run({ramp({3})});
  std::string bytes = Graph{.body = kThreeLaunches}.bytes();
  Program(bytes).run({x});
  EXPECT_TRUE(nvtx.log.empty());

  Program program(bytes, {}, {.nvtx = true});
  program.run({x});
  driver.failing = "cuLaunchKernel";
  EXPECT_TRUE(raises("cuLaunchKernel", [&] { program.run({x}); }));
  std::string first = "nvFusion0 (demo.py:4: torch.op)";
  EXPECT_EQ(nvtx.log,
            (std::vector<std::string>{first, ")", "nvFusion1", ")", "nvFusion2", ")", first, ")"}));
}

} // namespace
} // namespace thunder::test
