#pragma once

#include <pybind11/pybind11.h>
#include <torch/csrc/Exceptions.h>

#include <filesystem>

namespace thunder::binding {

/// Runs `action` without the GIL, and gives its errors the types that Python has for them.
template <typename Action>
auto translatingErrors(Action action) {
  HANDLE_TH_ERRORS
  try {
    pybind11::gil_scoped_release released;
    return action();
  } catch (const std::filesystem::filesystem_error &error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
    throw pybind11::error_already_set();
  }
  END_HANDLE_TH_ERRORS_PYBIND
}

} // namespace thunder::binding
