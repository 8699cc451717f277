// The emulator's count of a kernel's memory traffic, for the cost report.

#include "Binding.h"

#include "thunder/Runtime/EmulatorTraffic.h"

#include <c10/util/Exception.h>
#include <pybind11/stl.h>

namespace py = pybind11;
using namespace py::literals;

namespace thunder::binding {
namespace {

using runtime::EmulatedKernels;
using runtime::Flow;
using runtime::TrafficSample;

TrafficSample sampleTraffic(const EmulatedKernels &kernels, const std::string &kernel,
                            int64_t blocks, int64_t threads, int64_t sharedBytes,
                            const std::vector<int64_t> &arguments,
                            const std::vector<std::tuple<int64_t, int64_t, bool>> &described,
                            int64_t reach) try {
  std::vector<runtime::SampledBuffer> buffers;
  buffers.reserve(described.size());
  for (auto [address, bytes, isHeld] : described)
    buffers.push_back({address, bytes, isHeld});
  py::gil_scoped_release released;
  return kernels.sampleTraffic(
      {kernel.c_str(), blocks, threads, sharedBytes, arguments, buffers, reach});
} catch (const c10::Error &error) {
  throw std::runtime_error(error.what_without_backtrace());
}

} // namespace

void bindTraffic(py::module_ &module) {
  py::class_<Flow>(module, "Flow")
      .def_readonly("useful_bytes", &Flow::usefulBytes)
      .def_readonly("sectors", &Flow::sectors)
      .def_readonly("missed_sectors", &Flow::missedSectors);
  py::class_<TrafficSample>(module, "TrafficSample")
      .def_readonly("blocks", &TrafficSample::blocks)
      .def_readonly("loads", &TrafficSample::loads)
      .def_readonly("stores", &TrafficSample::stores);
  py::class_<EmulatedKernels>(module, "EmulatedKernels")
      .def(py::init([](std::string_view binary) {
        return EmulatedKernels({reinterpret_cast<const uint8_t *>(binary.data()), binary.size()});
      }))
      .def("sample_traffic", sampleTraffic, "kernel"_a, "blocks"_a, "threads"_a, "shared_bytes"_a,
           "arguments"_a, "buffers"_a, "reach"_a);
}

} // namespace thunder::binding
