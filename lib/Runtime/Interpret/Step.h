#pragma once

#include "Sizes.h"

#include <ATen/core/ivalue.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <memory>

namespace thunder::runtime {

class Loader;

/// All that changes during one call of a program.
struct Frame {
  Sizes sizes;
  /// Carries arguments to each call and results back. Empty between instructions.
  std::vector<c10::IValue> stack;
  /// The dispatch state that callbacks run in: the caller's, with autocast off.
  c10::impl::LocalDispatchKeySet hostKeys;
  c10::SmallVector<c10::IValue, 32> slots;
  /// False if the host sees the operands of kernels, and may keep them.
  bool usesArena = true;
  /// Allocated when it is first needed.
  c10::Storage arena = {};
};

/// An instruction's action, with every name resolved and every index checked.
class Step {
public:
  virtual ~Step() = default;
  virtual void run(Frame &frame) const = 0;
};

std::unique_ptr<Step> loadStep(const format::Call &call, Loader &loader);
std::unique_ptr<Step> loadStep(const format::Launch &launch, Loader &loader);
std::unique_ptr<Step> loadStep(const format::View &view, Loader &loader);
std::unique_ptr<Step> loadStep(const format::Size &size, Loader &loader);
std::unique_ptr<Step> loadStep(const format::Nothing &nothing, Loader &loader);
std::unique_ptr<Step> loadStep(const format::Constant &constant, Loader &loader);

} // namespace thunder::runtime
