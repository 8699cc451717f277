// What a fuser's kernels can do, beyond following a plan.

#pragma once

#include "thunder/Executors/Executor.h"

namespace thunder {

/// On neighbouring regions or launches that may run at the same time: a number that they share.
inline constexpr llvm::StringLiteral kBundleAttr = "thunder.bundle";

/// A fuser that differs from these defaults derives from this too.
struct Abilities {
  /// Operands, results and symbols together.
  size_t maxArguments = SIZE_MAX;
  /// Whether a `kernel::isRowSum` needs no table of zeros to work in.
  bool sumsRows = false;
  /// Whether regions with the same `thunder.bundle` can become one launch.
  bool bundles = false;
};

inline Abilities abilitiesOf(const Executor &executor) {
  const auto *own = dynamic_cast<const Abilities *>(&executor);
  return own ? *own : Abilities();
}

} // namespace thunder
