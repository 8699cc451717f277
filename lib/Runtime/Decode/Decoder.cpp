#include "thunder/Runtime/Decoder.h"

#include "KeyValueCache.h"
#include "Runtime/Load/Loader.h"
#include "Sampler.h"

#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/tensor.h>

#include <mutex>

namespace thunder::runtime {
namespace {

// The program takes the ids, the position of the first, and then the cache.
constexpr size_t kInputsBeforeCache = 2;
// A long prompt is read in pieces, which bounds the memory of activations and masks.
constexpr int64_t kMostTokensOfStep = 512;

const Decoding &decodingOf(const SavedProgram &saved) {
  TORCH_CHECK_VALUE(saved.decoding,
                    "the program is not a decoder; thunder.export_decoder makes one");
  expectIntact(saved.decoding->contextLength > 0 && saved.decoding->vocabularySize > 0,
               "a limit of its decoder is not positive");
  return *saved.decoding;
}

} // namespace

struct Decoder::Impl {
  explicit Impl(const SavedProgram &saved) : decoding(decodingOf(saved)), runner(saved) {
    auto hasRows = [](const Input &input) {
      return input.kind == Input::Kind::Tensor && !input.exampleSizes.empty();
    };
    expectIntact(runner.inputs().size() >= kInputsBeforeCache &&
                     std::ranges::all_of(cacheTypes(), hasRows),
                 "its inputs are not those of a decoder");
  }

  std::span<const Input> cacheTypes() const {
    return std::span(runner.inputs()).subspan(kInputsBeforeCache);
  }

  void checkIds(std::span<const Token> ids, std::string_view whose) const {
    for (size_t i = 0; i < ids.size(); ++i)
      TORCH_CHECK_VALUE(ids[i] >= 0 && ids[i] < decoding.vocabularySize, "the id ", ids[i],
                        " at index ", i, " of ", whose, " is out of range: the vocabulary has ",
                        decoding.vocabularySize, " tokens, with ids from 0 to ",
                        decoding.vocabularySize - 1);
  }

  /// Writes the cache's rows for `ids`, and gives the logits after the last.
  at::Tensor step(std::span<const Token> ids, int64_t start, KeyValueCache &cache) const {
    c10::InferenceMode ordinaryTensors(false);
    std::vector<c10::IValue> inputs;
    inputs.reserve(runner.inputs().size());
    at::TensorOptions integers = at::dtype(at::kLong).device(runner.inputs().front().device);
    inputs.emplace_back(at::tensor(at::IntArrayRef(ids.data(), ids.size()), integers).unsqueeze(0));
    inputs.emplace_back(at::scalar_tensor(start, integers));
    cache.lend(start, start + std::ssize(ids), inputs);
    std::vector<c10::IValue> outputs = runner.run(std::move(inputs));
    expectIntact(outputs.size() == 1 && outputs.front().isTensor(), "its decoder gives no logits");
    return outputs.front().toTensor().to(at::kCPU, at::kFloat).flatten().contiguous();
  }

  Decoding decoding;
  Runner runner;
};

Decoder::Decoder(const SavedProgram &saved) : impl(std::make_shared<Impl>(saved)) {}

const Decoding &Decoder::decoding() const { return impl->decoding; }

struct Session::Impl {
  explicit Impl(std::shared_ptr<const Decoder::Impl> shared)
      : model(std::move(shared)), cache(model->cacheTypes(), model->decoding.contextLength) {}

  void append(std::span<const Token> prompt) {
    int64_t limit = model->decoding.contextLength;
    TORCH_CHECK_VALUE(!prompt.empty() || !tokens.empty(),
                      "the prompt is empty; the model needs at least one token to go on from");
    TORCH_CHECK_VALUE(
        std::ssize(tokens) + std::ssize(prompt) <= limit, "the prompt's ", prompt.size(), " tokens",
        tokens.empty() ? "" : c10::str(" and the session's ", tokens.size(), " earlier ones"),
        " do not fit the cache, whose length is ", limit);
    model->checkIds(prompt, "the prompt");
    tokens.insert(tokens.end(), prompt.begin(), prompt.end());
    ++edits;
  }

  at::Tensor nextLogits() {
    // Logits are not kept, so those of a token that is in the cache take another step.
    cached = std::min(cached, std::ssize(tokens) - 1);
    at::Tensor logits;
    while (cached < std::ssize(tokens)) {
      int64_t count = std::min(std::ssize(tokens) - cached, kMostTokensOfStep);
      logits = model->step(std::span(tokens).subspan(cached, count), cached, cache);
      cached += count;
    }
    return logits;
  }

  std::shared_ptr<const Decoder::Impl> model;
  KeyValueCache cache;
  /// The last generated one needs no row yet, so there may be one more than the cache holds.
  std::vector<Token> tokens;
  /// How many of them have their rows.
  int64_t cached = 0;
  /// Counts prompts and resets, each of which ends the generation before it.
  uint64_t edits = 0;
  std::mutex mutex;
};

struct Generation::Impl {
  std::shared_ptr<Session::Impl> session;
  Sampler sampler;
  std::vector<Token> stopTokens;
  int64_t remaining;
  uint64_t edits = 0;
  std::optional<StopReason> stopReason = {};
};

Session::Session(const Decoder &decoder) : impl(std::make_shared<Impl>(decoder.impl)) {}

Generation Session::generate(std::span<const Token> prompt, const GenerationOptions &options) {
  int64_t most = options.maxTokens.value_or(INT64_MAX);
  TORCH_CHECK_VALUE(most >= 0, "the number of tokens to generate must be at least 0, and is ",
                    most);
  if (options.stopTokens)
    impl->model->checkIds(*options.stopTokens, "the stop tokens");
  auto generation = std::make_unique<Generation::Impl>(
      Generation::Impl{impl, Sampler(options.sampling.value_or(Sampling{.temperature = 0})),
                       options.stopTokens.value_or(impl->model->decoding.stopTokens), most});
  if (most == 0)
    generation->stopReason = StopReason::MaxTokens;
  std::scoped_lock lock(impl->mutex);
  impl->append(prompt);
  generation->edits = impl->edits;
  return Generation(std::move(generation));
}

at::Tensor Session::feed(std::span<const Token> prompt) {
  std::scoped_lock lock(impl->mutex);
  impl->append(prompt);
  return impl->nextLogits();
}

void Session::reset(int64_t kept) {
  std::scoped_lock lock(impl->mutex);
  TORCH_CHECK_VALUE(kept >= 0 && kept <= std::ssize(impl->tokens), "cannot keep ", kept,
                    " tokens of a session that has ", impl->tokens.size());
  impl->tokens.resize(kept);
  impl->cached = std::min(impl->cached, kept);
  ++impl->edits;
}

std::vector<Token> Session::tokens() const {
  std::scoped_lock lock(impl->mutex);
  return impl->tokens;
}

Generation::Generation(std::unique_ptr<Impl> impl) : impl(std::move(impl)) {}
Generation::Generation(Generation &&) noexcept = default;
Generation &Generation::operator=(Generation &&) noexcept = default;
Generation::~Generation() = default;

std::optional<Token> Generation::next() {
  Session::Impl &session = *impl->session;
  std::scoped_lock lock(session.mutex);
  if (impl->stopReason)
    return std::nullopt;
  TORCH_CHECK(impl->edits == session.edits,
              "this generation cannot go on: its session has been reset or given another prompt");
  Token token = impl->sampler.choose(session.nextLogits());
  session.tokens.push_back(token);
  if (std::ranges::count(impl->stopTokens, token) > 0)
    impl->stopReason = StopReason::StopToken;
  else if (--impl->remaining == 0)
    impl->stopReason = StopReason::MaxTokens;
  else if (std::ssize(session.tokens) > session.model->decoding.contextLength)
    impl->stopReason = StopReason::CacheFull;
  return token;
}

std::optional<StopReason> Generation::stopReason() const {
  std::scoped_lock lock(impl->session->mutex);
  return impl->stopReason;
}

} // namespace thunder::runtime
