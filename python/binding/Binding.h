#pragma once

#include <pybind11/pybind11.h>

namespace thunder::binding {

void bindAutograd(pybind11::module_ &module);
void bindCompiler(pybind11::module_ &module);
void bindDecoders(pybind11::module_ &module);
void bindRuntime(pybind11::module_ &module);
void bindSavedPrograms(pybind11::module_ &module);
void bindTraffic(pybind11::module_ &module);

} // namespace thunder::binding
