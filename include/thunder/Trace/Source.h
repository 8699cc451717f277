#pragma once

#include "mlir/IR/Location.h"

namespace thunder {

/// What a location says about the user's program. The importer writes
/// `fused<{source = "return torch.tanh(x)"}>["torch.tanh"("demo.py":4:0)]`, and any part may be
/// missing.
struct Source {
  llvm::StringRef file;
  unsigned line = 0;
  llvm::StringRef text;
  llvm::StringRef spelling;
};

/// Of a location that passes have merged from several, the first.
Source sourceOf(mlir::Location location);

} // namespace thunder
