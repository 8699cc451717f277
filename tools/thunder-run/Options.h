#pragma once

#include "thunder/Runtime/Decoder.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace thunder::run {

struct Options {
  std::string file;
  /// Each is a path or a number, perhaps after `name=`; or a prompt.
  std::vector<std::string> inputs;
  bool hasRandomInputs = false;
  uint64_t seed = 0;
  std::string outputFolder;
  std::string savePath;
  std::string pipeline;
  int threads = 0;
  /// How many runs are timed.
  int timedRuns = 0;
  bool describes = false;
  bool generates = false;
  /// Whether a prompt follows the earlier ones and their answers.
  bool continues = false;
  bool mapsWeights = true;
  runtime::GenerationOptions generation;
};

/// Whole numbers between spaces or commas, perhaps in square brackets.
std::vector<runtime::Token> parseIds(std::string_view text);

/// Nothing if the help was asked for and printed. Throws at a bad command line.
std::optional<Options> parseOptions(int argc, char **argv);

} // namespace thunder::run
