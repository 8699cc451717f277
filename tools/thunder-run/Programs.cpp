#include "Programs.h"

#include "Runtime/Saved/Files.h"

#include "thunder/CAPI/Compiler.h"

#include <ATen/Parallel.h>

#include <iostream>
#include <sstream>

namespace thunder::run {
namespace {

ThunderString wrap(std::string_view text) { return {text.data(), text.size()}; }

std::string compile(std::string_view text, const Options &options) {
  auto report = [](void *, ThunderSeverity severity, ThunderString message) {
    std::cerr << (severity == ThunderSeverityError ? "error: " : "warning: ")
              << std::string_view(message.data, message.size) << "\n";
  };
  std::unique_ptr<ThunderModule, decltype(&thunderModuleDestroy)> module(
      thunderModuleParse(wrap(text), wrap(options.file), {report, nullptr}), thunderModuleDestroy);
  std::string pipeline =
      options.pipeline.empty()
          ? c10::str("thunder-pipeline{executors=nvvm,cpu threads=", at::get_num_threads(), "}")
          : options.pipeline;
  std::string bytes;
  auto append = [](void *user, ThunderString more) {
    static_cast<std::string *>(user)->append(more.data, more.size);
  };
  TORCH_CHECK(module && thunderModuleRunPipeline(module.get(), wrap(pipeline)) &&
                  thunderModuleExport(module.get(), {append, &bytes}),
              "cannot compile ", options.file);
  return bytes;
}

runtime::SavedProgram fromBytes(std::string_view bytes, const Options &options) {
  TORCH_CHECK(!bytes.empty(), options.file, " is empty");
  bool isBareProgram = bytes.size() >= 8 && bytes.substr(4, 4) == "THND";
  return {isBareProgram ? std::string(bytes) : compile(bytes, options)};
}

} // namespace

runtime::SavedProgram openProgram(const Options &options) {
  if (options.file == "-") {
    std::ostringstream text;
    text << std::cin.rdbuf();
    TORCH_CHECK(!runtime::SavedProgram::isSavedProgram(text.view()),
                "a saved program cannot come from standard input, so give its path");
    return fromBytes(text.view(), options);
  }
  runtime::MappedFile file(options.file);
  // Even a damaged header begins with this byte or has a run of nulls, and no IR does.
  std::string_view start = file.bytes().substr(0, 16);
  bool isSaved = start.starts_with('\x89') ||
                 (start.find("THND") != 4 && start.find(std::string(4, '\0')) != std::string::npos);
  if (!isSaved)
    return fromBytes(file.bytes(), options);
  TORCH_CHECK(options.pipeline.empty(), "--pipeline is for IR, and ", options.file, " is not IR");
  // Copying would take most of the time to the first token.
  if (options.generates && options.mapsWeights)
    return runtime::SavedProgram::map(options.file);
  return runtime::SavedProgram::load(options.file);
}

} // namespace thunder::run
