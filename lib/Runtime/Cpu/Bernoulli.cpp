// Dropout's mask on the CPU. ATen asks its Mersenne Twister for one word after another. This takes
// the same words a whole state at a time, in loops that the compiler turns into vectors.

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include <cmath>
#include <mutex>

namespace thunder::runtime {
namespace {

constexpr int kStateWords = at::MERSENNE_STATE_N;
using TwisterState = std::array<uint32_t, kStateWords>;

#ifdef __x86_64__
#define THUNDER_WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define THUNDER_WIDEST_VECTORS
#endif

THUNDER_WIDEST_VECTORS void advanceTwister(TwisterState &state) {
  constexpr int kAhead = at::MERSENNE_STATE_M;
  auto renew = [&](int own, int next, int far) {
    uint32_t joined = (state[own] & at::UMASK) | (state[next] & at::LMASK);
    state[own] = state[far] ^ (joined >> 1) ^ (-(joined & 1) & at::MATRIX_A);
  };
  for (int i = 0; i < kStateWords - kAhead; ++i)
    renew(i, i + 1, i + kAhead);
  for (int i = kStateWords - kAhead; i < kStateWords - 1; ++i)
    renew(i, i + 1, i + kAhead - kStateWords);
  renew(kStateWords - 1, 0, kAhead - 1);
}

uint32_t tempered(uint32_t word) {
  word ^= word >> 11;
  word ^= (word << 7) & 0x9d2c5680;
  word ^= (word << 15) & 0xefc60000;
  return word ^ (word >> 18);
}

/// Each pair of words gives a number of 53 bits, the first word its high ones.
THUNDER_WIDEST_VECTORS void comparePairs(const uint32_t *__restrict words, int64_t count,
                                         uint64_t bound, bool *__restrict kept) {
  constexpr uint32_t kHighBits = (1U << 21) - 1;
  auto boundHigh = uint32_t(bound >> 32);
  auto boundLow = uint32_t(bound);
  for (int64_t i = 0; i < count; ++i) {
    uint32_t high = tempered(words[2 * i]) & kHighBits;
    kept[i] = high < boundHigh + uint32_t(tempered(words[2 * i + 1]) < boundLow);
  }
}

void drawInBulk(const at::Generator &generator, double p, bool *kept, int64_t count) {
  auto *source = generator.get<at::CPUGeneratorImpl>();
  std::scoped_lock lock(source->mutex_);
  at::mt19937 engine = source->engine();
  at::mt19937_data_pod data = engine.data();
  auto bound = uint64_t(std::ceil(std::ldexp(p, 53)));
  // `left_` is one more than the words that remain.
  auto take = [&](int words) {
    if (data.left_ == 1) {
      advanceTwister(data.state_);
      data.left_ = kStateWords + 1;
      data.next_ = 0;
    }
    data.left_ -= words;
    return &data.state_[std::exchange(data.next_, data.next_ + words)];
  };
  for (const bool *end = kept + count; kept != end;) {
    int64_t pairs =
        std::min<int64_t>((data.left_ == 1 ? kStateWords : data.left_ - 1) / 2, end - kept);
    if (pairs > 0) {
      comparePairs(take(int(2 * pairs)), pairs, bound, kept);
      kept += pairs;
    } else {
      std::array straddling = {*take(1), *take(1)};
      comparePairs(straddling.data(), 1, bound, kept++);
    }
  }
  engine.set_data(data);
  source->set_engine(engine);
}

/// Some releases of PyTorch, on some processors, have MKL draw with a generator of its own.
bool atenUsesTwister() {
  constexpr int64_t kTried = 256;
  at::Tensor theirs =
      at::empty({kTried}, at::kBool).bernoulli_(0.5, at::detail::createCPUGenerator());
  std::array<bool, kTried> ours{};
  drawInBulk(at::detail::createCPUGenerator(), 0.5, ours.data(), kTried);
  return std::equal(ours.begin(), ours.end(), static_cast<const bool *>(theirs.const_data_ptr()));
}

at::Tensor fillBernoulli(const at::Tensor &mask, double p) {
  static const bool usesTwister = atenUsesTwister();
  // Eager fills in the order of memory.
  if (usesTwister && mask.scalar_type() == at::kBool && mask.is_non_overlapping_and_dense() &&
      p >= 0 && p <= 1)
    drawInBulk(at::detail::getDefaultCPUGenerator(), p,
               static_cast<bool *>(mask.mutable_data_ptr()), mask.numel());
  else
    mask.bernoulli_(p);
  return mask;
}

} // namespace

TORCH_LIBRARY_FRAGMENT(thunder_rng, library) {
  library.def("bernoulli_(Tensor(a!) self, float p) -> Tensor(a!)",
              torch::dispatch(c10::DispatchKey::CPU, fillBernoulli));
}

} // namespace thunder::runtime
