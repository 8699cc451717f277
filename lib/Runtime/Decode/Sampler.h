#pragma once

#include "thunder/Runtime/Decoder.h"

#include <random>

namespace thunder::runtime {

/// Chooses tokens by their logits.
class Sampler {
public:
  /// Throws if a setting is out of range.
  explicit Sampler(const Sampling &settings);

  /// `logits` is a contiguous vector of f32 on the CPU.
  Token choose(const at::Tensor &logits);

private:
  Sampling settings;
  /// The standard fixes its sequence, so a seed means the same everywhere.
  std::mt19937_64 random;
};

} // namespace thunder::runtime
