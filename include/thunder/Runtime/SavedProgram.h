// A program with its weights: as data that goes to a file, and ready to run.

#pragma once

#include "thunder/Runtime/Program.h"

#include <filesystem>
#include <map>
#include <optional>

namespace thunder::runtime {

/// By their positions among a program's inputs. Those that share a storage go on sharing it.
using Weights = std::map<size_t, at::Tensor>;

/// What a program needs to be the step of a language model (`Decoder.h`).
struct Decoding {
  /// The most tokens that a session's cache holds.
  int64_t contextLength;
  int64_t vocabularySize;
  /// Those that end a generation, unless it names others.
  std::vector<int64_t> stopTokens = {};
};

/// It holds machine code, so it must be trusted like an executable. A failure of the file system is
/// a `std::filesystem::filesystem_error`, and any other a `c10::Error`.
struct THUNDER_RUNTIME_API SavedProgram {
  /// Whether a file that begins so is one of these.
  static bool isSavedProgram(std::string_view start);
  /// Reads the whole file, which may then change or go.
  static SavedProgram load(const std::filesystem::path &path, bool checksWeights = true);
  /// Maps the weights, privately: writing to one does not change the file. Checking them passes
  /// over each once, and keeps none in memory. While they live, writing to the file changes them,
  /// and shortening it ends the process.
  static SavedProgram map(const std::filesystem::path &path, bool checksWeights = true);
  /// `path` keeps what it had until the new file is whole.
  void save(const std::filesystem::path &path) const;

  /// What the compiler exported.
  std::string program;
  Weights weights = {};
  /// The host's own.
  std::string metadata = {};

  /// A program for the same call, with some dynamic sizes fixed.
  struct Variant {
    std::string program;
    Weights weights;
  };
  /// The first whose fixed sizes the inputs have runs in place of `program`.
  std::vector<Variant> variants = {};
  std::optional<Decoding> decoding = {};
  /// Whether the programs may read what lies between a weight's elements, as `as_strided` can. If
  /// not, `save` leaves that out.
  bool readsGaps = true;
};

/// A value that a caller has to supply.
struct Input {
  enum class Kind : uint8_t { Other, Tensor, Int, Float, Bool };

  std::string name;
  Kind kind;
  c10::ScalarType dtype;
  c10::Device device;
  /// Such as `float32[2, x.size(1)] on cpu`.
  std::string type;
  /// What it was compiled at: a tensor's layout, or an int's value as the one size.
  std::vector<int64_t> exampleSizes;
  std::vector<int64_t> exampleStrides;
};

/// Runs a saved program. Unlike `Program`, it checks every input against the signature, and
/// supplies the weights and those ints that follow from the tensors' sizes.
class THUNDER_RUNTIME_API Runner {
public:
  /// Throws unless this machine can run it. Weights that are on the right device are shared.
  explicit Runner(const SavedProgram &saved, const CallbackResolver &resolver = {},
                  const RunOptions &options = {});
  Runner(const Runner &) = delete;
  Runner &operator=(const Runner &) = delete;
  ~Runner();

  const std::vector<Input> &inputs() const;
  /// Those of the program and then of each variant, on their devices and as calls have left them.
  std::vector<Weights> weights() const;
  /// As `Program::run`.
  std::vector<c10::IValue> run(std::vector<c10::IValue> given) const;

private:
  struct Impl;
  std::unique_ptr<const Impl> impl;
};

} // namespace thunder::runtime
