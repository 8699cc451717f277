#pragma once

#include "thunder/Dialect/Types.h"

namespace thunder::kernel {

/// Typical values of a graph's symbols. They choose among correct alternatives, and no more.
class Hints {
public:
  Hints() = default;
  /// Reads `thunder.hints` from a function, and `thunder.gpu` from its module.
  explicit Hints(Operation *function)
      : values(function->getAttrOfType<mlir::DictionaryAttr>(kHintsAttr)),
        describedGpu(gpuOf(function)) {}

  double operator()(const Expr &expr) const;
  /// The bytes that a tensor's distinct elements take.
  double bytes(TensorType type) const;
  /// Null if the module describes none.
  GpuAttr gpu() const { return describedGpu; }

private:
  mlir::DictionaryAttr values;
  GpuAttr describedGpu;
};

} // namespace thunder::kernel
