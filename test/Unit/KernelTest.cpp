// Launching kernels, and the memory that they get.

#include "Harness.h"

#include "thunder/Runtime/KernelAbi.h"

#include <ATen/ops/_efficientzerotensor.h>
#include <ATen/record_function.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <sys/wait.h>
#include <thread>

namespace thunder::test {
namespace {

/// Enough elements for several threads and for the block cache.
constexpr int64_t kMany = 100000;

/// The library of `Inputs/Kernels.cpp`, as the contents of an MLIR string.
std::string escapedKernels() {
  constexpr const char *kDigits = "0123456789ABCDEF";
  std::ifstream file(TEST_KERNELS_PATH, std::ios::binary);
  std::string text;
  for (int byte = file.get(); byte != EOF; byte = file.get())
    text += {'\\', kDigits[byte / 16], kDigits[byte % 16]};
  return text;
}

std::string phase(const std::string &function, int scratch = 0) {
  return "<function = \"" + function +
         "\", tasks = s0, grain = 64, scratch = " + std::to_string(scratch) + ">";
}

/// A graph from `%x` to `%y`, whose `body` can launch `@kernel`.
std::string compileWithKernel(const std::string &phases, const std::string &body) {
  return compile(
      "!x = !thunder.tensor<[s0], f32>\n"
      "module attributes {thunder.cpu_binary = \"" +
      escapedKernels() +
      "\"} {\n"
      "  func.func private @kernel(%x: !x) -> !x attributes {thunder.executor = \"cpu\",\n"
      "      thunder.kernel = #thunder.kernel<[" +
      phases +
      "] symbols [s0]\n"
      "          workspace 4*s0 overwrites [0, 0]>} { return %x : !x }\n"
      "  func.func @graph(%x: !x) -> !x {\n" +
      body +
      "\n return %y : !x }\n"
      "}");
}

std::string oneLaunch(const std::string &phases) {
  return compileWithKernel(phases, R"(%y = thunder.launch "cpuFusion0" @kernel(%x) : (!x) -> !x
                                           loc("torch.op"("demo.py":4:0)))");
}

TEST(Kernel, RunsItsPhasesInOrderWithWorkspaceScratchAndSymbols) {
  Program program(oneLaunch(phase("stage", 4) + ", " + phase("reverse")));
  for (int64_t length : {int64_t(0), int64_t(5), kMany})
    EXPECT_TRUE(matches(program.run({ramp({length})}).at(0), ramp({length}).flip(0)));
}

TEST(Kernel, ReadsTheValuesOfLazyAndStridedTensors) {
  Program program(oneLaunch(phase("twice")));
  EXPECT_TRUE(matches(program.run({ramp({5})._neg_view()}).at(0), ramp({5}) * -2));
  EXPECT_TRUE(matches(program.run({at::_efficientzerotensor({5})}).at(0), ramp({5}) * 0));
  EXPECT_TRUE(matches(program.run({ramp({10}).slice(0, 0, 10, 2)}).at(0), ramp({5}) * 4));
}

TEST(Kernel, AFaultRaisesEagersError) {
  using enum abi::FaultKind;
  Program program(oneLaunch(phase("fail")));
  for (int64_t length : {int64_t(1), kMany}) {
    auto run = [&](abi::FaultKind kind) {
      return [&, kind] {
        at::Tensor x = ramp({length}).zero_();
        x[-1].fill_(int64_t(kind));
        program.run({x});
      };
    };
    const char *bounds =
        "index 7 is out of bounds for dimension 0 with size 6 (demo.py:4: torch.op)";
    EXPECT_TRUE(raises<c10::IndexError>(bounds, run(Index)));
    EXPECT_TRUE(raises(bounds, run(Gather)));
    EXPECT_TRUE(raises<c10::IndexError>("index out of range in self", run(Select)));
    EXPECT_TRUE(raises<c10::IndexError>("Target 7 is out of bounds.", run(Target)));
    EXPECT_TRUE(raises("ZeroDivisionError", run(ZeroDivision)));
    EXPECT_NO_THROW(run(None)());
  }
}

TEST(Kernel, AMissingFunctionFailsAtLoad) {
  EXPECT_TRUE(
      raises("has no kernel 'absent'", [] { Program program(oneLaunch(phase("absent"))); }));
}

size_t countLoadedLibraries() {
  std::ifstream maps("/proc/self/maps");
  size_t count = 0;
  for (std::string line; std::getline(maps, line);)
    count +=
        line.find("thunder-kernels") != std::string::npos && line.find("r-x") != std::string::npos;
  return count;
}

TEST(Kernel, EachProgramHasItsOwnLibraryAndKeepsNoDescriptor) {
  auto countDescriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  std::string bytes = oneLaunch(phase("twice"));
  auto descriptors = countDescriptors();
  {
    Program first(bytes);
    Program second(bytes);
    EXPECT_EQ(countLoadedLibraries(), 2U);
    EXPECT_EQ(countDescriptors(), descriptors);
  }
  EXPECT_EQ(countLoadedLibraries(), 0U);
}

TEST(Kernel, TheProfilerSeesItsLabelAndNoOperator) {
  static std::vector<std::string> seen;
  Program program(oneLaunch(phase("twice")));
  at::Tensor x = ramp({4});
  at::CallbackHandle observer = at::addThreadLocalCallback(at::RecordFunctionCallback(
      [](const at::RecordFunction &range) -> std::unique_ptr<at::ObserverContext> {
        seen.emplace_back(range.name());
        return nullptr;
      }));
  program.run({x});
  at::removeCallback(observer);
  EXPECT_EQ(seen, std::vector<std::string>{"cpuFusion0"});
}

TEST(Kernel, ManyThreadsShareAProgram) {
  Program program(oneLaunch(phase("stage", 4) + ", " + phase("reverse")));
  std::vector<std::future<bool>> threads;
  threads.reserve(8);
  for (int64_t thread = 0; thread < 8; ++thread)
    threads.push_back(std::async(std::launch::async, [&, thread] {
      at::Tensor x = ramp({5 + thread * kMany / 16});
      bool isRight = true;
      for (int call = 0; call < 20; ++call)
        isRight &= program.run({x}).at(0).toTensor().equal(x.flip(0));
      return isRight;
    }));
  for (std::future<bool> &thread : threads)
    EXPECT_TRUE(thread.get());
}

TEST(Memory, ABufferIsTakenOverOnlyFromItsSoleOwner) {
  std::string bytes = compileWithKernel(phase("twice"), R"(
    %a = thunder.callback "make"() : () -> !x
    %y = thunder.launch "cpuFusion0" @kernel(%a) : (!x) -> !x)");
  const void *address = nullptr;
  at::Tensor kept;
  auto takesOver = [&](std::function<at::Tensor(const at::Tensor &)> keep) {
    Program program(bytes, everyCallback([&](Stack &stack) {
                      at::Tensor made = ramp({4}).clone();
                      address = made.const_data_ptr();
                      kept = keep(made);
                      stack = {made};
                    }));
    at::Tensor y = program.run({ramp({4})}).at(0).toTensor();
    EXPECT_TRUE(matches(y, ramp({4}) * 2));
    EXPECT_TRUE(matches(kept, ramp({4})));
    return y.const_data_ptr() == address;
  };
  EXPECT_TRUE(takesOver([](const at::Tensor &made) { return made.clone(); }));
  EXPECT_FALSE(takesOver([](const at::Tensor &made) { return made; }));
  EXPECT_FALSE(takesOver([](const at::Tensor &made) { return made.variable_data(); }));
}

TEST(Memory, ASpareBufferGoesToTheNextKernel) {
  std::string bytes = compileWithKernel(phase("twice"), R"(
    %a = thunder.launch "cpuFusion0" @kernel(%x) : (!x) -> !x
    thunder.callback "look"(%a) ordered : (!x) -> ()
    %y = thunder.launch "cpuFusion1" @kernel(%x) : (!x) -> !x)");
  const c10::TensorImpl *spare = nullptr;
  Program program(bytes, everyCallback([&](Stack &stack) {
                    spare = stack.at(0).toTensor().fill_(-1).unsafeGetTensorImpl();
                  }));
  at::Tensor y = program.run({ramp({4})}).at(0).toTensor();
  EXPECT_TRUE(matches(y, ramp({4}) * 2));
  EXPECT_EQ(y.unsafeGetTensorImpl(), spare);
}

TEST(Memory, LargeBlocksAreKeptWhileAProgramLives) {
  at::Tensor x = ramp({kMany});
  at::Tensor survivor;
  {
    Program program(oneLaunch(phase("twice")));
    program.run({x});
    size_t steady = runtime::cachedBytes();
    EXPECT_GE(steady, x.nbytes());
    program.run({x});
    EXPECT_EQ(runtime::cachedBytes(), steady);
    runtime::emptyCache();
    EXPECT_EQ(runtime::cachedBytes(), 0U);
    survivor = program.run({x}).at(0).toTensor();
  }
  EXPECT_TRUE(matches(survivor._lazy_clone(), x * 2));
  survivor.resize_({2 * kMany});
  EXPECT_TRUE(matches(survivor.slice(0, 0, kMany), x * 2));
  EXPECT_EQ(runtime::cachedBytes(), 0U);
}

TEST(Memory, SmallBlocksServeAgainAndOutliveTheirThread) {
  Program program(oneLaunch(phase("twice")));
  auto twice = [&](int64_t length) { return program.run({ramp({length})}).at(0).toTensor(); };
  at::Tensor survivor;
  std::jthread([&] {
    const void *first = twice(1000).const_data_ptr();
    survivor = twice(999);
    EXPECT_EQ(survivor.const_data_ptr(), first);
    // The largest small blocks, in more sizes than a thread keeps.
    for (int64_t length = 16383; length > 14000; length -= 16)
      EXPECT_TRUE(matches(twice(length), ramp({length}) * 2));
  }).join();
  EXPECT_TRUE(matches(survivor._lazy_clone(), ramp({999}) * 2));
  survivor.resize_({kMany});
  EXPECT_TRUE(matches(survivor.slice(0, 0, 999), ramp({999}) * 2));
}

TEST(Memory, ChangingSizesDoNotPileUpBlocks) {
  constexpr int64_t kLongest = 4 << 20;
  Program program(oneLaunch(phase("twice")));
  at::Tensor x = ramp({kLongest});
  for (int64_t length = kMany; length < kLongest; length += length / 8)
    program.run({x.slice(0, 0, length)});
  // A result and a workspace are live at once. Keeping every block would take 18 times one of them.
  EXPECT_LE(runtime::cachedBytes(), 3 * x.nbytes() + (64 << 20));
}

TEST(Memory, AForkedChildCanUseTheCache) {
  Program program(oneLaunch(phase("twice")));
  std::jthread contender([](const std::stop_token &stop) {
    while (!stop.stop_requested())
      runtime::emptyCache();
  });
  for (int attempt = 0; attempt < 10; ++attempt) {
    pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      alarm(10); // Turns a deadlock into a failure.
      _exit(int(runtime::cachedBytes()));
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST(Memory, LargeBlocksAreAlignedAndStaggered) {
  Program program(oneLaunch(phase("twice")));
  Stack results{program.run({ramp({kMany})}).at(0), program.run({ramp({kMany * 4})}).at(0)};
  auto address = [&](int index) { return uintptr_t(results[index].toTensor().const_data_ptr()); };
  EXPECT_EQ(address(0) % abi::kAlignment, 0U);
  EXPECT_NE(address(0) % 4096, address(1) % 4096);
}

} // namespace
} // namespace thunder::test
