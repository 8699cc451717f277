// The loops of ATen's CUDA kernels for random numbers, a thread at a time, over a host build of
// cuRAND. Each writes the f32 in (0, 1] that the kernel uses for each element.

#include <cuda_runtime.h>

// NOLINTNEXTLINE(bugprone-macro-parentheses): cuRAND's name for what makes its functions device
// code
#define QUALIFIERS static inline
#include <curand_kernel.h>

#include <algorithm>
#include <cstdint>

namespace {

struct Thread {
  Thread(uint64_t seed, uint64_t offset, int64_t number) {
    curand_init(seed, number, offset, &state);
  }

  /// Calls `curand_uniform4`, and stores the first `wanted` numbers `step` apart, up to `end`.
  void draw(float *numbers, int64_t first, int64_t step, int64_t wanted, int64_t end) {
    float4 four = curand_uniform4(&state);
    const float drawn[] = {four.x, four.y, four.z, four.w};
    for (int64_t i = 0; i < wanted && first + i * step < end; ++i)
      numbers[first + i * step] = drawn[i];
  }

  curandStatePhilox4_32_10_t state{};
};

} // namespace

extern "C" {

/// `distribution_elementwise_grid_stride_kernel`, and `fused_dropout_kernel`.
void strided(float *numbers, int64_t count, uint64_t seed, uint64_t offset, int64_t threads) {
  for (int64_t number = 0; number < threads; ++number) {
    Thread thread(seed, offset, number);
    for (int64_t index = number; index < count; index += 4 * threads)
      thread.draw(numbers, index, threads, 4, count);
  }
}

/// `fused_dropout_kernel_vec`. With a width of 4 and enough threads, `bernoulli_` of a tensor.
void vectorized(float *numbers, int64_t count, uint64_t seed, uint64_t offset, int64_t threads,
                int64_t width) {
  for (int64_t number = 0; number < threads; ++number) {
    Thread thread(seed, offset, number);
    for (int64_t index = number * width; index < count; index += threads * width)
      for (int64_t done = 0; done < width; done += 4)
        thread.draw(numbers, index + done, 1, std::min<int64_t>(width, 4), count);
  }
}
}
