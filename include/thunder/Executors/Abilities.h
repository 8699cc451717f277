// What a fuser's kernels can do, beyond following a plan.

#pragma once

#include "thunder/Executors/Executor.h"

namespace thunder {

/// On neighbouring regions or launches that may run at the same time: a number that they share.
inline constexpr llvm::StringLiteral kBundleAttr = "thunder.bundle";

struct Abilities {
  /// Operands, results and symbols together.
  size_t maxArguments = SIZE_MAX;
  /// Whether a `kernel::isRowSum` needs no table of zeros to work in.
  bool sumsRows = false;
  /// Whether regions with the same `thunder.bundle` can become one launch.
  bool bundles = false;
  /// Whether a formula that does more work, all of it in parallel, beats a scan or a scatter.
  bool hasManyThreads = false;
  /// Whether a `cat` of more scalars than a kernel takes is worth making in groups, which fuse.
  bool joinsScalarsInGroups = false;
  /// Whether it has a kernel for `prims.attention`.
  bool attends = false;
};

/// The defaults, unless the executor is a target.
Abilities abilitiesOf(const Executor &executor);

} // namespace thunder
