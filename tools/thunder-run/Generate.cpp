#include "Generate.h"

#include "Npy.h"
#include "Runtime/Saved/Files.h"

#include <chrono>
#include <csignal>
#include <iomanip>
#include <iostream>
#include <unistd.h>

namespace thunder::run {
namespace {

using Clock = std::chrono::steady_clock;
using runtime::Token;

/// Mapped weights change with their file, and vanish when it is cut.
class FileWatch {
public:
  explicit FileWatch(const Options &options) {
    if (!options.mapsWeights)
      return;
    file.emplace(options.file);
    std::signal(SIGBUS, giveUp);
  }

  void check() const {
    if (file && file->hasChanged())
      giveUp(0);
  }

private:
  static void giveUp(int) {
    static constexpr char kMessage[] = "thunder-run: error: the decoder's file was overwritten "
                                       "while it was in use; --no-mmap allows that\n";
    std::ignore = write(STDERR_FILENO, kMessage, sizeof(kMessage) - 1);
    _exit(EXIT_FAILURE);
  }

  std::optional<runtime::InputFile> file;
};

std::vector<Token> readPrompt(const std::string &input) {
  if (!input.ends_with(".npy"))
    return parseIds(input);
  at::Tensor ids = readNpy(input);
  TORCH_CHECK_VALUE(c10::isIntegralType(ids.scalar_type(), /*includeBool=*/false) &&
                        ids.squeeze().dim() <= 1,
                    input, " must hold one sequence of integers, and holds ",
                    c10::getDtypeNames(ids.scalar_type()).first, ids.sizes());
  ids = ids.to(at::kLong).contiguous();
  return {ids.data_ptr<Token>(), ids.data_ptr<Token>() + ids.numel()};
}

/// From standard input, with any kind of line end.
bool readLine(std::string &line) {
  line.clear();
  for (char next = 0; std::cin.get(next); line += next) {
    if (next == '\r' && std::cin.peek() == '\n')
      std::cin.ignore();
    if (next == '\r' || next == '\n')
      return true;
  }
  return !line.empty();
}

void printRates(size_t promptTokens, Clock::time_point start,
                const std::vector<Clock::time_point> &arrivals) {
  using Seconds = std::chrono::duration<double>;
  std::cerr << std::fixed << std::setprecision(1) << promptTokens << " tokens read in "
            << 1000 * Seconds(arrivals.front() - start).count() << " ms";
  if (size_t steps = arrivals.size() - 1; steps > 0)
    std::cerr << ", then " << steps << " decoded at "
              << double(steps) / Seconds(arrivals.back() - arrivals.front()).count() << " tokens/s";
  std::cerr << "\n";
}

void answer(runtime::Session &session, const std::vector<Token> &prompt, const Options &options,
            const FileWatch &watch) {
  Clock::time_point start = Clock::now();
  runtime::Generation generation = session.generate(prompt, options.generation);
  std::vector<Clock::time_point> arrivals;
  while (std::optional<Token> token = generation.next()) {
    watch.check();
    std::cout << (arrivals.empty() ? "" : " ") << *token << std::flush;
    if (!std::cout)
      throw std::runtime_error("cannot write the output");
    arrivals.push_back(Clock::now());
  }
  std::cout << "\n" << std::flush;
  if (generation.stopReason() == runtime::StopReason::CacheFull)
    std::cerr << "thunder-run: warning: generation stopped at the cache's length of "
              << session.tokens().size() - 1 << " tokens\n";
  if (options.timedRuns > 0 && !arrivals.empty())
    printRates(prompt.size(), start, arrivals);
}

} // namespace

bool generate(const runtime::SavedProgram &saved, const Options &options) {
  runtime::Session session{runtime::Decoder(saved)};
  FileWatch watch(options);
  int64_t prompts = 0;
  bool tookAll = true;
  auto refuse = [&](std::string_view cause) {
    std::cerr << "thunder-run: error: prompt " << prompts << ": " << cause << "\n";
    // Each prompt keeps its line, so that a program at the other end of a pipe can go on.
    std::cout << "\n" << std::flush;
    tookAll = false;
  };
  auto take = [&](auto read, const std::string &input) {
    ++prompts;
    watch.check();
    if (!options.continues)
      session.reset();
    try {
      answer(session, read(input), options, watch);
    } catch (const c10::ValueError &error) {
      refuse(error.what_without_backtrace());
    } catch (const std::invalid_argument &error) {
      refuse(error.what());
    }
  };
  for (const std::string &input : options.inputs)
    take(readPrompt, input);
  for (std::string line; options.inputs.empty() && readLine(line);)
    if (line.find_first_not_of(" \t") == std::string::npos)
      std::cout << "\n" << std::flush;
    else
      take(parseIds, line);
  TORCH_CHECK(prompts > 0, "there is no prompt among the arguments or on standard input");
  return tookAll;
}

} // namespace thunder::run
