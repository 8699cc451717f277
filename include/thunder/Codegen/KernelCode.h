#pragma once

#include "thunder/Codegen/StateArray.h"

namespace thunder::codegen {

/// A kernel while its phases are written.
struct KernelCode {
  std::string nextPhaseName() const;
  void addPhase(const Expr &tasks, const Expr &grain, const Expr &scratch);
  KernelAttr describe(ArrayRef<int64_t> overwrites) const;

  /// The nested module that takes the code.
  Operation *module;
  Location location;
  std::string name;
  const kernel::Plan &plan;
  Exprs symbols;
  Arena workspace;
  SmallVector<PhaseAttr> phases;
};

/// Has `lower` write the code of each outlined function of `executor` that has none yet, into a new
/// nested module with the unit attribute `marker`, and records how to launch it.
LogicalResult lowerKernels(
    Operation *module, StringRef executor, StringRef marker,
    llvm::function_ref<FailureOr<KernelAttr>(Operation *function, const KernelCode &)> lower);

} // namespace thunder::codegen
