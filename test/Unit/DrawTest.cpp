// Taking counters for a draw, against stand-ins for the driver and for PyTorch's CUDA generator.

#include "CudaFixture.h"

#include <ATen/cuda/PhiloxCudaState.h>
#include <ATen/detail/CUDAHooksInterface.h>

#include <array>

namespace at {

/// The runtime looks the method up by its name.
struct __attribute__((visibility("default"))) CUDAGeneratorImpl final : c10::GeneratorImpl {
  explicit CUDAGeneratorImpl(DeviceIndex device)
      : GeneratorImpl({kCUDA, device}, DispatchKeySet(DispatchKey::CUDA)) {}

  // NOLINTNEXTLINE(readability-identifier-naming): PyTorch's name
  PhiloxCudaState philox_cuda_state(uint64_t increment);

  void set_current_seed(uint64_t) override {}
  void set_offset(uint64_t given) override { offset = given; }
  uint64_t get_offset() const override { return offset; }
  uint64_t current_seed() const override { return 1000 + device().index(); }
  uint64_t seed() override { return current_seed(); }
  void set_state(const TensorImpl &) override {}
  c10::intrusive_ptr<TensorImpl> get_state() const override { return {}; }
  GeneratorImpl *clone_impl() const override { return nullptr; }

  uint64_t offset = 0;
  /// What a replay would fill in.
  std::array<int64_t, 2> seedAndOffset{};
};

PhiloxCudaState CUDAGeneratorImpl::philox_cuda_state(uint64_t increment) {
  uint64_t before = std::exchange(offset, offset + (increment + 3) / 4 * 4);
  if (thunder::test::fakeDriver().capturing)
    return {seedAndOffset.data(), &seedAndOffset[1], before};
  return {current_seed(), before};
}

struct FakeHooks final : CUDAHooksInterface {
  explicit FakeHooks(CUDAHooksArgs) {}
  void init() const override {}
  const Generator &getDefaultGenerator(DeviceIndex device) const override {
    static const std::array generators{make_generator<CUDAGeneratorImpl>(0),
                                       make_generator<CUDAGeneratorImpl>(1)};
    return generators.at(device);
  }
};

C10_REGISTER_CLASS(CUDAHooksRegistry, CUDAHooks, FakeHooks)

} // namespace at

namespace thunder::test {
namespace {

enum Written : uint8_t { State, Seed, Offset, Captured, WithinGraph, Threads, Width };

// What the two fake devices hold at once.
constexpr int64_t kFirstThreads = int64_t(2) * 1536;
constexpr int64_t kSecondThreads = int64_t(3) * 1536;

at::CUDAGeneratorImpl &generatorOf(c10::DeviceIndex device) {
  return *at::detail::getCUDAHooks().getDefaultGenerator(device).get<at::CUDAGeneratorImpl>();
}

class Draws : public Cuda {
protected:
  void SetUp() override {
    Cuda::SetUp();
    generatorOf(0).offset = generatorOf(1).offset = 0;
  }

  /// Gives the arguments of the kernel that writes the state.
  std::vector<int64_t> reserve(const std::string &kind, int64_t count) {
    Program program(compile(R"(
      !x = !thunder.tensor<[s0], f32, "cuda">
      !state = !thunder.tensor<[4], i64, "cuda">
      func.func @graph(%x: !x) -> !state {
        %0 = thunder.call "thunder_rng::reserve"(device<"cuda">, ")" +
                            kind + R"(", [size<s0>], [1], 4, %x, 0, 0) random : (!x) -> !state
        return %0 : !state
      })"));
    at::Tensor state = program.run({onDevice(ramp({count}), fakeDevice().current)})[0].toTensor();
    const RecordedLaunch &launch = driver.launches.back();
    EXPECT_EQ(launch.device, fakeDevice().current);
    EXPECT_EQ(launch.stream, fakeDevice().stream);
    EXPECT_EQ(launch.arguments.at(State), int64_t(state.const_data_ptr()));
    return launch.arguments;
  }
};

TEST_F(Draws, TheGeneratorAdvancesAsInEager) {
  struct Case {
    const char *kind;
    int64_t count;
    int64_t threads;
    int64_t width;
    uint64_t advance;
  };
  for (auto [kind, count, threads, width, advance] :
       std::initializer_list<Case>{{"fill", 257, 512, 1, 4},
                                   {"fill", 4 * kFirstThreads, kFirstThreads, 1, 4},
                                   {"fill", 4 * kFirstThreads + 1, kFirstThreads, 1, 8},
                                   {"dropout", 8 * kFirstThreads + 4, kFirstThreads, 4, 12},
                                   {"dropout", 8 * kFirstThreads + 2, kFirstThreads, 2, 12},
                                   {"dropout", 0, 256, 1, 0},
                                   {"bernoulli", 100 * kFirstThreads, kFirstThreads, 4, 12}}) {
    SCOPED_TRACE(testing::Message() << kind << " of " << count);
    uint64_t before = generatorOf(0).offset;
    std::vector<int64_t> written = reserve(kind, count);
    EXPECT_EQ(generatorOf(0).offset, before + advance);
    EXPECT_EQ(std::tuple(written[Threads], written[Width]), std::tuple(threads, width));
    if (count == 0)
      continue;
    EXPECT_EQ(std::tuple(written[Seed], written[Offset], written[Captured], written[WithinGraph]),
              std::tuple(1000, int64_t(before), 0, 0));
  }
}

TEST_F(Draws, EachDeviceHasItsOwnThreadsAndGenerator) {
  fakeDevice().current = 1;
  std::vector<int64_t> written = reserve("fill", 4 * kSecondThreads);
  EXPECT_EQ(std::tuple(written[Seed], written[Threads]), std::tuple(1001, kSecondThreads));
  EXPECT_EQ(std::tuple(generatorOf(0).offset, generatorOf(1).offset), std::tuple(0U, 4U));
}

TEST_F(Draws, ACaptureGetsTheSeedAndOffsetByPointer) {
  beginCapture();
  reserve("fill", 10);
  std::vector<int64_t> written = reserve("fill", 10);
  const int64_t *pointers = generatorOf(0).seedAndOffset.data();
  EXPECT_EQ(std::tuple(written[Seed], written[Offset], written[Captured], written[WithinGraph]),
            std::tuple(int64_t(pointers), int64_t(pointers + 1), 1, 4));
}

} // namespace
} // namespace thunder::test
