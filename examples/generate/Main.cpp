// Continues a prompt with a saved language model: greedily, and meanwhile by sampling on another
// thread. It needs neither the compiler nor Python.

#include "thunder/Runtime/Decoder.h"

#include <future>
#include <iostream>

using namespace thunder::runtime;

namespace {

constexpr int64_t kNewTokens = 8;

std::vector<Token> sample(const Decoder &decoder, const std::vector<Token> &prompt) {
  Session session(decoder);
  Generation generation = session.generate(
      prompt, {.maxTokens = kNewTokens, .sampling = Sampling{.temperature = 0.8, .topP = 0.9}});
  std::vector<Token> tokens;
  while (std::optional<Token> token = generation.next())
    tokens.push_back(*token);
  return tokens;
}

} // namespace

int main(int argc, char **argv) try {
  if (argc < 3)
    throw std::invalid_argument("usage: generate FILE ID...");
  std::vector<Token> prompt;
  for (int i = 2; i < argc; ++i)
    prompt.push_back(std::stoll(argv[i]));

  Decoder decoder(SavedProgram::load(argv[1]));
  std::future<std::vector<Token>> sampled = std::async(std::launch::async, sample, decoder, prompt);

  Session session(decoder);
  Generation generation = session.generate(prompt, {.maxTokens = kNewTokens});
  std::cout << "greedy:";
  while (std::optional<Token> token = generation.next())
    std::cout << " " << *token << std::flush;
  std::cout << "\nsampled:";
  for (Token token : sampled.get())
    std::cout << " " << token;
  std::cout << "\n";
} catch (const c10::Error &error) {
  std::cerr << error.what_without_backtrace() << "\n";
  return EXIT_FAILURE;
} catch (const std::exception &error) {
  std::cerr << error.what() << "\n";
  return EXIT_FAILURE;
}
