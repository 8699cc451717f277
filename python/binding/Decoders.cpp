// Decoders, their sessions and their streams of tokens as Python classes.

#include "Binding.h"
#include "Errors.h"
#include "Values.h"

#include "thunder/Runtime/Decoder.h"

#include <pybind11/stl.h>

namespace py = pybind11;
using namespace py::literals;

namespace thunder::binding {
namespace {

using runtime::Decoder;
using runtime::Generation;
using runtime::Session;
using Tokens = std::vector<runtime::Token>;

Generation generate(Session &session, const Tokens &prompt, std::optional<int64_t> maxTokens,
                    std::optional<Tokens> stopTokens, double temperature,
                    std::optional<int64_t> topK, double topP, uint64_t seed) {
  runtime::GenerationOptions options{maxTokens, runtime::Sampling{temperature, topK, topP, seed},
                                     std::move(stopTokens)};
  return translatingErrors([&] { return session.generate(prompt, options); });
}

std::optional<std::string> stopReasonOf(const Generation &generation) {
  constexpr std::array names{"stop_token", "max_tokens", "cache_full"};
  auto reason = translatingErrors([&] { return generation.stopReason(); });
  return reason ? std::optional(names.at(size_t(*reason))) : std::nullopt;
}

} // namespace

// A session's lock is only ever awaited without the GIL, which its holder may need for signals.
void bindDecoders(py::module_ &module) {
  py::class_<Decoder>(module, "Decoder").def(py::init([](const runtime::SavedProgram &saved) {
    return translatingErrors([&] { return Decoder(saved); });
  }));

  py::class_<Generation>(module, "Generation")
      .def("next", [](Generation &self) { return translatingErrors([&] { return self.next(); }); })
      .def("stop_reason", stopReasonOf);

  py::class_<Session>(module, "Session")
      .def(py::init<const Decoder &>())
      .def("generate", generate, "prompt"_a, "max_tokens"_a, "stop_tokens"_a, "temperature"_a,
           "top_k"_a, "top_p"_a, "seed"_a)
      .def("feed",
           [](Session &self, const Tokens &prompt) {
             return toPython(translatingErrors([&] { return self.feed(prompt); }));
           })
      .def("reset",
           [](Session &self, int64_t kept) { translatingErrors([&] { self.reset(kept); }); })
      .def("tokens",
           [](const Session &self) { return translatingErrors([&] { return self.tokens(); }); });
}

} // namespace thunder::binding
