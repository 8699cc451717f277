// A graph of GPU kernels, and the stand-ins on which tests run it.

#pragma once

#include "FakeDevice.h"
#include "Harness.h"
#include "Inputs/FakeDriver.h"

#include <sstream>

namespace thunder::test {

enum Parameter : uint8_t { Operand, Result, Workspace, Symbol };

/// A graph from `%x` to `%y`, whose body can launch `@kernel`.
struct Graph {
  std::string device = "cuda:0";
  std::string ptx = kGoodPtx;
  std::string cubin;
  std::string blocks = "floordiv(s0 + 127, 128)";
  std::string sharedBytes = "0";
  std::string body = R"(%y = thunder.launch "nvFusion0" @kernel(%x) : (!x) -> !x
                             loc("torch.op"("demo.py":4:0)))";

  std::string bytes() const {
    std::ostringstream text;
    text << "!x = !thunder.tensor<[s0], f32, \"" << device << "\">\n"
         << "module attributes {thunder.gpu_ptx = \"" << ptx << "\", thunder.gpu_cubin = \""
         << cubin << "\"} {\n"
         << "func.func private @kernel(%x: !x) -> !x attributes {thunder.executor = \"nvvm\",\n"
         << "  thunder.kernel = #thunder.kernel<[<function = \"first\", tasks = " << blocks
         << ", grain = 128, scratch = " << sharedBytes << ">,\n"
         << "    <function = \"second\", tasks = min(s0, 1), grain = 32, scratch = 0>]\n"
         << "    symbols [s0] workspace 8*s0 overwrites [0, 0]>} { return %x : !x }\n"
         << "func.func @graph(%x: !x) -> !x {\n"
         << body << "\n return %y : !x } }";
    return compile(text.str());
  }
};

inline int64_t address(const IValue &tensor) { return int64_t(tensor.toTensor().const_data_ptr()); }

inline const std::string kThreeLaunches = R"(
    %a = thunder.launch "nvFusion0" @kernel(%x) : (!x) -> !x loc("torch.op"("demo.py":4:0))
    %b = thunder.launch "nvFusion1" @kernel(%a) : (!x) -> !x loc(unknown)
    %y = thunder.launch "nvFusion2" @kernel(%b) : (!x) -> !x loc(unknown))";

class Cuda : public testing::Test {
protected:
  void SetUp() override {
    driver = {};
    fakeDevice() = {};
  }
  void TearDown() override {
    EXPECT_TRUE(isThreadUntouched());
    EXPECT_FALSE(driver.isCaptureVoid);
  }

  void beginCapture() { driver.capturing = fakeDevice().stream = &sideStream; }

  FakeDriver &driver = fakeDriver();
  at::Tensor x = onDevice(ramp({300}));
  int sideStream = 0;
};

} // namespace thunder::test
