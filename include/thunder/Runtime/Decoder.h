// Generates tokens from a language model that `thunder.export_decoder` has saved.

#pragma once

#include "thunder/Runtime/SavedProgram.h"

#include <optional>
#include <span>

namespace thunder::runtime {

using Token = int64_t;

/// The filters apply in the order of these fields.
struct Sampling {
  /// Divides the logits. At 0 the likeliest token is taken.
  double temperature = 1;
  /// Keeps so many of the likeliest tokens.
  std::optional<int64_t> topK = {};
  /// Keeps the fewest of the likeliest tokens whose probabilities add up to this.
  double topP = 1;
  uint64_t seed = 0;
};

struct GenerationOptions {
  std::optional<int64_t> maxTokens = {};
  /// Without it, decoding is greedy.
  std::optional<Sampling> sampling = {};
  /// In place of the model's own.
  std::optional<std::vector<Token>> stopTokens = {};
};

enum class StopReason : uint8_t { StopToken, MaxTokens, CacheFull };

/// A model's programs and weights. Copies share them, and any thread may use them.
class THUNDER_RUNTIME_API Decoder {
public:
  /// Throws a `c10::Error` unless `saved` is a decoder that this machine can run.
  explicit Decoder(const SavedProgram &saved);

  const Decoding &decoding() const;

private:
  friend class Session;
  struct Impl;
  std::shared_ptr<const Impl> impl;
};

class Generation;

/// One sequence of tokens, with its cache of keys and values. Sessions are independent, and may run
/// on different threads at once. Calls on one session wait for each other.
///
/// Bad arguments throw a `c10::ValueError`, and leave the session as it was.
class THUNDER_RUNTIME_API Session {
public:
  explicit Session(const Decoder &decoder);
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;
  Session(Session &&) = default;
  Session &operator=(Session &&) = default;
  ~Session() = default;

  /// Appends `prompt`, which may be empty if the session is not. The model runs only as the result
  /// is asked for tokens, each of which is appended too.
  Generation generate(std::span<const Token> prompt, const GenerationOptions &options = {});
  /// Appends `prompt`, and gives the logits of the token after it, in f32 on the CPU.
  at::Tensor feed(std::span<const Token> prompt);
  /// Forgets all but the first `kept` tokens.
  void reset(int64_t kept = 0);
  /// All prompts and generated tokens so far.
  std::vector<Token> tokens() const;

private:
  friend class Generation;
  struct Impl;
  std::shared_ptr<Impl> impl;
};

/// The stream of tokens that follow a prompt. It keeps its session's memory alive.
class THUNDER_RUNTIME_API Generation {
public:
  Generation(Generation &&) noexcept;
  Generation &operator=(Generation &&) noexcept;
  ~Generation();

  /// Nothing once it has stopped. A stop token is given, as the last. Throws if the session has
  /// been reset or given another prompt meanwhile.
  std::optional<Token> next();
  /// Known as soon as the last token has been given.
  std::optional<StopReason> stopReason() const;

private:
  friend class Session;
  struct Impl;
  explicit Generation(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl;
};

} // namespace thunder::runtime
