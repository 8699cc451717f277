// Saved programs and their runners as Python classes.

#include "Binding.h"
#include "Errors.h"
#include "Values.h"

#include "thunder/Runtime/SavedProgram.h"

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

namespace py = pybind11;
using namespace py::literals;

namespace thunder::binding {
namespace {

using runtime::Runner;
using runtime::SavedProgram;

/// The context's length, the vocabulary's size and the stop tokens.
using DecodingTuple = std::optional<std::tuple<int64_t, int64_t, std::vector<int64_t>>>;

runtime::Weights toWeights(const py::dict &tensors) {
  runtime::Weights weights;
  for (auto [position, tensor] : tensors)
    weights[position.cast<size_t>()] = toValue(tensor).toTensor();
  return weights;
}

py::list fromWeights(const std::vector<runtime::Weights> &all) {
  py::list list;
  for (const runtime::Weights &weights : all) {
    py::dict tensors;
    for (const auto &[position, tensor] : weights)
      tensors[py::int_(position)] = toPython(tensor);
    list.append(tensors);
  }
  return list;
}

py::list weightsOf(const SavedProgram &saved) {
  std::vector<runtime::Weights> all{saved.weights};
  for (const SavedProgram::Variant &variant : saved.variants)
    all.push_back(variant.weights);
  return fromWeights(all);
}

std::vector<py::bytes> programsOf(const SavedProgram &saved) {
  std::vector<py::bytes> all{py::bytes(saved.program)};
  for (const SavedProgram::Variant &variant : saved.variants)
    all.emplace_back(variant.program);
  return all;
}

SavedProgram assemble(const py::bytes &program, const py::dict &weights, std::string metadata,
                      const std::vector<std::pair<py::bytes, py::dict>> &variants,
                      const DecodingTuple &decoding) {
  SavedProgram saved{program, toWeights(weights), std::move(metadata)};
  for (const auto &[bytes, own] : variants)
    saved.variants.push_back({bytes, toWeights(own)});
  if (decoding)
    saved.decoding = {std::get<0>(*decoding), std::get<1>(*decoding), std::get<2>(*decoding)};
  return saved;
}

DecodingTuple decodingOf(const SavedProgram &saved) {
  if (!saved.decoding)
    return std::nullopt;
  return std::tuple(saved.decoding->contextLength, saved.decoding->vocabularySize,
                    saved.decoding->stopTokens);
}

py::list runWith(const Runner &runner, const py::list &inputs) {
  std::vector<c10::IValue> values;
  for (py::handle input : inputs)
    values.push_back(toValue(input));
  return toList(translatingErrors([&] { return runner.run(std::move(values)); }));
}

std::vector<std::pair<std::string, std::string>> describeInputs(const Runner &runner) {
  std::vector<std::pair<std::string, std::string>> described;
  for (const runtime::Input &input : runner.inputs())
    described.emplace_back(input.name, input.type);
  return described;
}

} // namespace

void bindSavedPrograms(py::module_ &module) {
  py::class_<SavedProgram>(module, "SavedProgram")
      .def(py::init(&assemble), "program"_a, "weights"_a, "metadata"_a, "variants"_a,
           "decoding"_a = py::none())
      .def_static("load",
                  [](const std::filesystem::path &path, bool checksWeights) {
                    return translatingErrors(
                        [&] { return SavedProgram::load(path, checksWeights); });
                  })
      .def_static("map",
                  [](const std::filesystem::path &path, bool checksWeights) {
                    return translatingErrors(
                        [&] { return SavedProgram::map(path, checksWeights); });
                  })
      .def("programs", programsOf)
      .def("weights", weightsOf)
      .def("decoding", decodingOf)
      .def("save",
           [](const SavedProgram &saved, const std::filesystem::path &path) {
             translatingErrors([&] { saved.save(path); });
           })
      .def_readwrite("reads_gaps", &SavedProgram::readsGaps)
      .def_readonly("metadata", &SavedProgram::metadata);

  py::class_<Runner>(module, "Runner")
      .def(py::init([](const SavedProgram &saved) {
        return translatingErrors([&] { return std::make_unique<Runner>(saved); });
      }))
      .def("inputs", describeInputs)
      .def("weights", [](const Runner &runner) { return fromWeights(runner.weights()); })
      .def("run", runWith);
}

} // namespace thunder::binding
