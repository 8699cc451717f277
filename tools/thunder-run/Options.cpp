#include "Options.h"

#include <charconv>
#include <getopt.h>
#include <iostream>

namespace thunder::run {
namespace {

constexpr const char *kHelp = R"(usage: thunder-run [OPTIONS] FILE [INPUT...]
       thunder-run --generate [OPTIONS] FILE [PROMPT...]

Runs a saved program, or compiles and runs an .mlir file of any stage. FILE may be - for IR on
standard input. Each INPUT is a .npy file or a number, in the program's order or as NAME=INPUT.

  --random-inputs   make up the inputs that are not given, at the sizes that were traced
  --seed N          for those inputs and for the program's own draws (default: 0)
  -o, --output DIR  write DIR/output0.npy and so on, and print no elements
  --time[=RUNS]     print each region's median time over that many runs (default: 20)
  --threads N       the threads to run on, and to compile IR for
  --pipeline TEXT   the passes for IR (default: thunder-pipeline)
  --save FILE       write the program as a saved program, and do not run it
  --describe        list the inputs, and do not run
  -h, --help        print this

With --generate, FILE is a saved decoder. Each PROMPT is token ids, such as 1,2,3, or a .npy file.
Without any, each line of standard input is one. The new ids are printed as they come, a line for
each prompt. Decoding is greedy unless a temperature, top-k or top-p is given.

  --max-tokens N    stop after so many (default: when the cache is full)
  --stop IDS        stop after one of these; --stop= for none (default: the model's own)
  --temperature X   sample, with the logits divided by X
  --top-k N         sample among the N likeliest tokens
  --top-p X         sample among the likeliest tokens whose probabilities add up to X
  --seed N          for sampling; each prompt starts from it (default: 0)
  --continue        let each prompt follow the earlier ones and their answers, with no reset
  --no-mmap         copy the weights into memory, so that FILE may then be overwritten
  --time            print the tokens a second to standard error

A saved program holds machine code. Trust it as you would an executable.
)";

template <typename Number>
Number parseNumber(std::string_view flag, std::string_view text, Number least, Number most) {
  Number value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least || value > most)
    throw std::invalid_argument(std::string(flag) + " takes a number from " +
                                std::to_string(least) + " to " + std::to_string(most) + ", not '" +
                                std::string(text) + "'");
  return value;
}

/// The runtime checks its range.
double parseReal(std::string_view flag, std::string_view text) {
  double value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end())
    throw std::invalid_argument(c10::str(flag, " takes a number such as 0.8, not '", text, "'"));
  return value;
}

/// False if `flag` is none of those that only `--generate` takes.
bool parseGenerationFlag(int flag, Options &options) {
  runtime::GenerationOptions &generation = options.generation;
  auto sampling = [&]() -> runtime::Sampling & {
    return generation.sampling ? *generation.sampling : generation.sampling.emplace();
  };
  switch (flag) {
  case 'n':
    generation.maxTokens = parseNumber<int64_t>("--max-tokens", optarg, 0, INT64_MAX);
    return true;
  case 'e':
    generation.stopTokens = parseIds(optarg);
    return true;
  case 'T':
    sampling().temperature = parseReal("--temperature", optarg);
    return true;
  case 'K':
    sampling().topK = parseNumber<int64_t>("--top-k", optarg, 1, INT64_MAX);
    return true;
  case 'P':
    sampling().topP = parseReal("--top-p", optarg);
    return true;
  case 'M':
    options.mapsWeights = false;
    return true;
  case 'c':
    options.continues = true;
    return true;
  default:
    return false;
  }
}

/// `given` has the letter of each flag on the command line.
void checkCombination(std::string_view given) {
  auto hasAny = [&](std::string_view flags) { return given.find_first_of(flags) != given.npos; };
  if (!hasAny("g") && hasAny("neTKPcM"))
    throw std::invalid_argument("--max-tokens, --stop, --temperature, --top-k, --top-p, --continue "
                                "and --no-mmap need --generate");
  if (hasAny("g") && hasAny("ropwdR"))
    throw std::invalid_argument("--generate does not go with --random-inputs, --output, "
                                "--pipeline, --save, --describe or a number of runs for --time");
}

} // namespace

std::vector<runtime::Token> parseIds(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kBetween = " \t\r\n,[]";
  constexpr size_t kMostQuoted = 40;
  if (text.starts_with(kByteOrderMark))
    text.remove_prefix(kByteOrderMark.size());
  // Several lists would be a batch, and not one sequence.
  if (text.find(']') < text.find_last_not_of(kBetween) &&
      text.find_last_not_of(kBetween) != text.npos)
    throw std::invalid_argument("ids follow a closing bracket; give each prompt on its own");
  for (size_t comma = 0; (comma = text.find(',', comma)) != text.npos; ++comma)
    if (size_t last = text.substr(0, comma).find_last_not_of(" \t[");
        last == text.npos || text[last] == ',')
      throw std::invalid_argument("an id is missing before a comma");
  std::vector<runtime::Token> ids;
  for (size_t begin = 0; (begin = text.find_first_not_of(kBetween, begin)) != text.npos;) {
    std::string_view word = text.substr(begin, text.find_first_of(kBetween, begin) - begin);
    auto [end, error] = std::from_chars(word.begin(), word.end(), ids.emplace_back());
    if (error != std::errc() || end != word.end())
      throw std::invalid_argument(c10::str("'",
                                           word.substr(0, std::min(kMostQuoted, word.find('\0'))),
                                           "' is no token id; give whole numbers in UTF-8, "
                                           "between spaces or commas"));
    begin += word.size();
  }
  return ids;
}

std::optional<Options> parseOptions(int argc, char **argv) {
  static constexpr option kFlags[] = {{"random-inputs", no_argument, nullptr, 'r'},
                                      {"seed", required_argument, nullptr, 's'},
                                      {"output", required_argument, nullptr, 'o'},
                                      {"time", optional_argument, nullptr, 't'},
                                      {"threads", required_argument, nullptr, 'j'},
                                      {"pipeline", required_argument, nullptr, 'p'},
                                      {"save", required_argument, nullptr, 'w'},
                                      {"describe", no_argument, nullptr, 'd'},
                                      {"generate", no_argument, nullptr, 'g'},
                                      {"max-tokens", required_argument, nullptr, 'n'},
                                      {"stop", required_argument, nullptr, 'e'},
                                      {"temperature", required_argument, nullptr, 'T'},
                                      {"top-k", required_argument, nullptr, 'K'},
                                      {"top-p", required_argument, nullptr, 'P'},
                                      {"continue", no_argument, nullptr, 'c'},
                                      {"no-mmap", no_argument, nullptr, 'M'},
                                      {"help", no_argument, nullptr, 'h'},
                                      {}};
  Options options;
  std::string given;
  for (int flag = 0; (flag = getopt_long(argc, argv, "o:h", kFlags, nullptr)) != -1;) {
    given += flag == 't' && optarg ? 'R' : char(flag);
    switch (flag) {
    case 'r':
      options.hasRandomInputs = true;
      break;
    case 's':
      options.seed = parseNumber<uint64_t>("--seed", optarg, 0, UINT64_MAX);
      break;
    case 'o':
      options.outputFolder = optarg;
      break;
    case 't':
      options.timedRuns = parseNumber("--time", optarg ? optarg : "20", 1, 1000000);
      break;
    case 'j':
      options.threads = parseNumber("--threads", optarg, 1, 1024);
      break;
    case 'p':
      options.pipeline = optarg;
      break;
    case 'w':
      options.savePath = optarg;
      break;
    case 'd':
      options.describes = true;
      break;
    case 'g':
      options.generates = true;
      break;
    case 'h':
      std::cout << kHelp;
      return std::nullopt;
    default:
      if (!parseGenerationFlag(flag, options))
        throw std::invalid_argument("see --help; a negative number goes after --, or after NAME=");
    }
  }
  checkCombination(given);
  if (options.generation.sampling)
    options.generation.sampling->seed = options.seed;
  if (optind == argc)
    throw std::invalid_argument("name a saved program or an .mlir file; see --help");
  options.file = argv[optind];
  options.inputs.assign(argv + optind + 1, argv + argc);
  return options;
}

} // namespace thunder::run
