#include "Sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace thunder::runtime {
namespace {

struct Candidate {
  /// In proportion to its probability.
  float weight;
  int32_t token;
};

using Candidates = std::vector<Candidate>;

bool isLikelier(const Candidate &a, const Candidate &b) {
  return a.weight > b.weight || (a.weight == b.weight && a.token < b.token);
}

double totalWeight(const Candidates &candidates) {
  return std::accumulate(candidates.begin(), candidates.end(), 0.0,
                         [](double sum, const Candidate &each) { return sum + each.weight; });
}

/// The first at which the weights add up to `weight`, or else the last.
Candidates::iterator reaching(Candidates &candidates, double weight) {
  return std::find_if(candidates.begin(), std::prev(candidates.end()),
                      [&](const Candidate &each) { return (weight -= each.weight) <= 0; });
}

void keepLikeliest(Candidates &candidates, int64_t count) {
  if (count >= std::ssize(candidates))
    return;
  std::ranges::partial_sort(candidates, candidates.begin() + count, isLikelier);
  candidates.resize(count);
}

void keepNucleus(Candidates &candidates, double share) {
  double total = totalWeight(candidates);
  // All that are lighter weigh less together than what is cut off, and need no sorting.
  double lightest = (1 - share) * total / double(candidates.size());
  std::erase_if(candidates, [&](const Candidate &each) { return each.weight < lightest; });
  std::ranges::sort(candidates, isLikelier);
  candidates.erase(std::next(reaching(candidates, share * total)), candidates.end());
}

} // namespace

Sampler::Sampler(const Sampling &settings) : settings(settings), random(settings.seed) {
  TORCH_CHECK_VALUE(settings.temperature >= 0 && std::isfinite(settings.temperature),
                    "the temperature must be finite and at least 0, and is ", settings.temperature);
  TORCH_CHECK_VALUE(settings.topK.value_or(1) >= 1, "top-k must be at least 1, and is ",
                    settings.topK.value_or(1));
  TORCH_CHECK_VALUE(settings.topP > 0 && settings.topP <= 1,
                    "top-p must be above 0 and at most 1, and is ", settings.topP);
}

Token Sampler::choose(const at::Tensor &logits) {
  std::span<const float> scores(logits.data_ptr<float>(), logits.numel());
  auto largest = logits.max().item<float>();
  TORCH_CHECK(std::isfinite(largest), "no token can be chosen, since the model's largest logit is ",
              largest);
  if (settings.temperature == 0)
    return std::ranges::find(scores, largest) - scores.begin();

  Candidates candidates;
  candidates.reserve(scores.size());
  for (int32_t token = 0; token < std::ssize(scores); ++token)
    if (float weight = std::exp(float((scores[token] - largest) / settings.temperature));
        weight > 0)
      candidates.push_back({weight, token});
  if (settings.topK)
    keepLikeliest(candidates, *settings.topK);
  if (settings.topP < 1)
    keepNucleus(candidates, settings.topP);
  double uniform = std::ldexp(double(random() >> 11), -53);
  return reaching(candidates, uniform * totalWeight(candidates))->token;
}

} // namespace thunder::runtime
