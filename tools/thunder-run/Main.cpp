#include "Generate.h"
#include "Inputs.h"
#include "Npy.h"
#include "Programs.h"
#include "Timing.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/scalar_tensor.h>

#include <csignal>
#include <iomanip>
#include <iostream>

namespace thunder::run {
namespace {

constexpr int64_t kMostPrinted = 32;

void printElements(const at::Tensor &tensor) {
  at::Tensor first = tensor.reshape({-1}).slice(0, 0, kMostPrinted).cpu();
  std::cout << " = [" << std::setprecision(tensor.scalar_type() == at::kDouble ? 17 : 7);
  for (int64_t i = 0; i < first.numel(); ++i) {
    c10::Scalar element = first[i].item();
    std::cout << (i == 0 ? "" : ", ");
    if (element.isComplex())
      std::cout << element.toComplexDouble();
    else if (element.isFloatingPoint())
      std::cout << element.toDouble();
    else if (tensor.scalar_type() == at::kUInt64)
      std::cout << element.toUInt64();
    else
      std::cout << element.toLong();
  }
  std::cout << (tensor.numel() > kMostPrinted ? ", ...]" : "]");
}

at::Tensor asTensor(const c10::IValue &value) {
  if (!value.isScalar())
    return value.isTensor() ? value.toTensor() : at::Tensor();
  return at::scalar_tensor(value.toScalar(), value.toScalar().type());
}

void present(const std::vector<c10::IValue> &outputs, const std::filesystem::path &folder) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::string name = "output" + std::to_string(i);
    at::Tensor tensor = asTensor(outputs[i]);
    if (!tensor.defined()) {
      std::cout << name << ": " << outputs[i] << "\n";
      continue;
    }
    if (!folder.empty())
      writeNpy(folder / (name + ".npy"), tensor);
    std::cout << name << ": " << c10::getDtypeNames(tensor.scalar_type()).first << tensor.sizes();
    if (folder.empty())
      printElements(tensor);
    std::cout << "\n";
  }
}

void describe(const runtime::Decoding &decoding) {
  std::cout << "a decoder with a cache of " << decoding.contextLength << " tokens, a vocabulary of "
            << decoding.vocabularySize << ", and the stop tokens ["
            << c10::Join(", ", decoding.stopTokens) << "]\n";
}

void call(const runtime::SavedProgram &saved, const Options &options) {
  if (!options.savePath.empty())
    return saved.save(options.savePath);
  runtime::Runner runner(saved);
  if (options.describes) {
    if (saved.decoding)
      describe(*saved.decoding);
    for (const runtime::Input &input : runner.inputs())
      std::cout << input.name << ": " << input.type << "\n";
    return;
  }
  at::manual_seed(options.seed);
  std::vector<c10::IValue> inputs = gatherInputs(runner.inputs(), options);
  std::vector<c10::IValue> outputs = runner.run(inputs);
  if (!options.outputFolder.empty())
    std::filesystem::create_directories(options.outputFolder);
  present(outputs, options.outputFolder);
  if (options.timedRuns > 0)
    printTimes(saved, inputs, options.timedRuns);
}

bool run(const Options &options) {
  if (options.threads > 0)
    at::set_num_threads(options.threads);
  runtime::SavedProgram saved = openProgram(options);
  if (options.generates)
    return generate(saved, options);
  call(saved, options);
  return true;
}

int fail(std::string_view message) {
  std::cerr << "thunder-run: error: " << message << "\n";
  return EXIT_FAILURE;
}

} // namespace
} // namespace thunder::run

int main(int argc, char **argv) try {
  // So that a write past the limit on file sizes fails, and says why.
  std::signal(SIGXFSZ, SIG_IGN);
  std::optional<thunder::run::Options> options = thunder::run::parseOptions(argc, argv);
  if (options && !thunder::run::run(*options))
    return EXIT_FAILURE;
  return std::cout.flush() ? EXIT_SUCCESS : thunder::run::fail("cannot write the output");
} catch (const c10::Error &error) {
  return thunder::run::fail(error.what_without_backtrace());
} catch (const std::exception &error) {
  return thunder::run::fail(error.what());
}
