// Compiles IR text through the C API, as a C++ host would.

#pragma once

#include "thunder/Runtime/Program.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <gtest/gtest.h>

namespace thunder::test {

using c10::IValue;
using runtime::Program;
using Stack = std::vector<IValue>;

/// The bytes of the program for `text` after `pipeline`. Throws the compiler's diagnostics.
std::string compile(std::string_view text,
                    std::string_view pipeline = "func.func(thunder-plan-buffers)");
/// The same, but the module as MLIR text.
std::string printAfter(std::string_view text, std::string_view pipeline);

/// Supplies `function` for every callback.
runtime::CallbackResolver everyCallback(std::function<void(Stack &)> function);

/// The floats 0, 1, 2 and so on.
inline at::Tensor ramp(c10::IntArrayRef sizes) {
  return at::arange(c10::multiply_integers(sizes), at::kFloat).view(sizes);
}

/// Whether `actual` is a tensor with the dtype, sizes and values of `expected`.
testing::AssertionResult matches(const IValue &actual, const at::Tensor &expected);

/// Whether `action` throws an error of exactly this type, whose message contains `part`.
testing::AssertionResult raises(const std::type_info &type, std::string_view part,
                                const std::function<void()> &action);
template <typename Error = c10::Error>
testing::AssertionResult raises(std::string_view part, const std::function<void()> &action) {
  return raises(typeid(Error), part, action);
}

} // namespace thunder::test
