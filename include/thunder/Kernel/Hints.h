#pragma once

#include "thunder/Dialect/Types.h"

namespace thunder::kernel {

/// Typical values of a graph's symbols. They choose among correct alternatives, and no more.
class Hints {
public:
  Hints() = default;
  /// Reads `thunder.hints` from a function.
  explicit Hints(Operation *function)
      : values(function->getAttrOfType<mlir::DictionaryAttr>(kHintsAttr)) {}

  double operator()(const Expr &expr) const;
  /// The bytes that a tensor's distinct elements take.
  double bytes(TensorType type) const;

private:
  mlir::DictionaryAttr values;
};

} // namespace thunder::kernel
