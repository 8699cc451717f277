// The compiler's C API as Python classes, with diagnostics turned into exceptions and warnings.

#include "Binding.h"

#include "thunder/CAPI/Compiler.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <mutex>

namespace py = pybind11;
using namespace py::literals;

namespace thunder::binding {
namespace {

struct CompileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

ThunderString wrap(std::string_view text) { return {text.data(), text.size()}; }
std::string unwrap(ThunderString text) { return {text.data, text.data + text.size}; }

ThunderSink appendTo(std::string &text) {
  return {[](void *user, ThunderString more) {
            static_cast<std::string *>(user)->append(more.data, more.size);
          },
          &text};
}

ThunderSink appendTo(std::vector<std::string> &names) {
  return {[](void *user, ThunderString name) {
            static_cast<std::vector<std::string> *>(user)->push_back(unwrap(name));
          },
          &names};
}

template <void (*List)(ThunderSink)>
std::vector<std::string> listNames() {
  std::vector<std::string> names;
  List(appendTo(names));
  return names;
}

void setCudaRoots(const std::vector<std::string> &folders) {
  std::vector<ThunderString> roots(folders.size());
  std::ranges::transform(folders, roots.begin(), wrap);
  thunderSetCudaRoots(roots.data(), roots.size());
}

/// What Python sees of an op. It is a copy, so it outlives the module.
struct Operation {
  std::string name, target, label, executor, unfused, function, file;
  unsigned line;
  std::string spelling;

  explicit Operation(const ThunderOp *op)
      : name(unwrap(thunderOpGetName(op))), target(unwrap(thunderOpGetTarget(op))),
        label(unwrap(thunderOpGetString(op, wrap("label")))),
        unfused(unwrap(thunderOpGetString(op, wrap("thunder.unfused")))) {
    ThunderSource source = thunderOpGetSource(op);
    file = unwrap(source.file);
    line = source.line;
    spelling = unwrap(source.spelling);
    for (; op; op = thunderOpGetParent(op)) {
      for (const char *attribute : {"thunder.executor", "executor"})
        if (executor.empty())
          executor = unwrap(thunderOpGetString(op, wrap(attribute)));
      function = unwrap(thunderOpGetString(op, wrap("sym_name")));
    }
  }
};

class Module {
public:
  Module(std::string_view text, std::string_view name) {
    auto report = [](void *user, ThunderSeverity severity, ThunderString message) {
      auto *self = static_cast<Module *>(user);
      (severity == ThunderSeverityError ? self->errors : self->warnings).push_back(unwrap(message));
    };
    attempt([&] {
      handle.reset(thunderModuleParse(wrap(text), wrap(name), {report, this}));
      return handle != nullptr;
    });
  }

  void run(std::string_view pipeline) {
    attempt([&] { return thunderModuleRunPipeline(handle.get(), wrap(pipeline)); });
  }

  std::string mlir(bool locations) {
    std::string text;
    attempt([&] {
      thunderModulePrint(handle.get(), locations, appendTo(text));
      return true;
    });
    return text;
  }

  std::string trace(std::string_view provenance, int depth, const std::vector<std::string> &vjps,
                    bool asJson) {
    std::vector<ThunderString> spellings(vjps.size());
    std::ranges::transform(vjps, spellings.begin(), wrap);
    ThunderTraceOptions options{wrap(provenance), depth, spellings.data(), vjps.size(), asJson};
    std::string text;
    attempt([&] { return thunderModulePrintTrace(handle.get(), options, appendTo(text)); });
    return text;
  }

  std::string repro(std::string_view region) {
    std::string text;
    attempt([&] { return thunderModulePrintRepro(handle.get(), wrap(region), appendTo(text)); });
    return text;
  }

  std::string plans(std::string_view label) {
    std::string text;
    attempt([&] { return thunderModulePrintPlans(handle.get(), wrap(label), appendTo(text)); });
    return text;
  }

  std::string kernels() {
    std::string text;
    attempt([&] { return thunderModuleDescribeKernels(handle.get(), appendTo(text)); });
    return text;
  }

  std::string jointGraph() {
    std::string json;
    attempt([&] { return thunderModuleDescribeJointGraph(handle.get(), appendTo(json)); });
    return json;
  }

  void observeLaunches() {
    attempt([&] { return thunderModuleObserveLaunches(handle.get()); });
  }

  std::string gpuLaunches() {
    std::string json;
    attempt([&] { return thunderModulePrintGpuLaunches(handle.get(), appendTo(json)); });
    return json;
  }

  py::bytes program() {
    std::string bytes;
    attempt([&] { return thunderModuleExport(handle.get(), appendTo(bytes)); });
    return bytes;
  }

  std::vector<std::string> devices() {
    std::vector<std::string> names;
    attempt([&] {
      thunderModuleListDevices(handle.get(), appendTo(names));
      return true;
    });
    return names;
  }

  std::vector<Operation> operations() {
    std::vector<Operation> found;
    auto visit = [](void *user, const ThunderOp *op) {
      if (thunderOpGetParent(op))
        static_cast<decltype(found) *>(user)->emplace_back(op);
    };
    attempt([&] {
      thunderModuleWalk(handle.get(), visit, &found);
      return true;
    });
    return found;
  }

private:
  /// Runs `step` without the GIL, and then presents its diagnostics.
  void attempt(const std::function<bool()> &step) {
    bool succeeded = false;
    std::vector<std::string> newErrors;
    std::vector<std::string> newWarnings;
    {
      py::gil_scoped_release released;
      std::scoped_lock lock(mutex);
      succeeded = step();
      newErrors.swap(errors);
      newWarnings.swap(warnings);
    }
    for (const std::string &warning : newWarnings)
      if (PyErr_WarnFormat(PyExc_UserWarning, 1, "%s", warning.c_str()) != 0)
        throw py::error_already_set();
    if (succeeded)
      return;
    std::string message;
    for (const std::string &error : newErrors)
      message += (message.empty() ? "" : "\n") + error;
    throw CompileError(message);
  }

  std::mutex mutex;
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
  std::unique_ptr<ThunderModule, decltype(&thunderModuleDestroy)> handle{nullptr,
                                                                         thunderModuleDestroy};
};

} // namespace

void bindCompiler(py::module_ &module) {
  py::register_local_exception<CompileError>(module, "CompileError", PyExc_RuntimeError);
  module.def("llvm_version", [] { return unwrap(thunderGetLlvmVersion()); });
  module.def("stages", listNames<thunderListStages>);
  module.def("ops", listNames<thunderListOps>);
  module.def("decomposed", listNames<thunderListDecomposed>);
  module.def("executors", listNames<thunderListExecutors>);
  module.def("set_cuda_roots", setCudaRoots, "folders"_a);

  py::class_<Operation>(module, "Operation")
      .def_readonly("name", &Operation::name)
      .def_readonly("target", &Operation::target)
      .def_readonly("label", &Operation::label)
      .def_readonly("executor", &Operation::executor)
      .def_readonly("unfused", &Operation::unfused)
      .def_readonly("function", &Operation::function)
      .def_readonly("file", &Operation::file)
      .def_readonly("line", &Operation::line)
      .def_readonly("spelling", &Operation::spelling);

  py::class_<Module>(module, "Module")
      .def(py::init<std::string_view, std::string_view>(), "text"_a, "name"_a = "<graph>")
      .def("run", &Module::run, "pipeline"_a)
      .def("mlir", &Module::mlir, "locations"_a = false)
      .def("trace", &Module::trace, "provenance"_a = "", "depth"_a = -1, "vjps"_a = py::tuple(),
           "as_json"_a = false)
      .def("repro", &Module::repro, "region"_a = "")
      .def("plans", &Module::plans, "label"_a = "")
      .def("kernels", &Module::kernels)
      .def("joint_graph", &Module::jointGraph)
      .def("observe_launches", &Module::observeLaunches)
      .def("gpu_launches", &Module::gpuLaunches)
      .def("program", &Module::program)
      .def("devices", &Module::devices)
      .def("operations", &Module::operations);
}

} // namespace thunder::binding

PYBIND11_MODULE(_C, module) {
  thunder::binding::bindAutograd(module);
  thunder::binding::bindCompiler(module);
  thunder::binding::bindRuntime(module);
  thunder::binding::bindSavedPrograms(module);
  thunder::binding::bindDecoders(module);
  thunder::binding::bindTraffic(module);
}
