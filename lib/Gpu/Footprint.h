#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::gpu {

/// What the passes over a row load, and what they hand on to one another.
struct Footprint {
  explicit Footprint(const kernel::Plan &plan);

  /// Whether pass `number` is sure to need the node, whichever way its branches go.
  bool needs(unsigned number, kernel::NodeId node) const;
  bool needsBefore(unsigned number, kernel::NodeId node) const;

  /// The full-size loads that several passes are sure to need.
  SmallVector<kernel::NodeId> reread;
  /// The loads that differ from row to row, and can be issued as soon as the row is known.
  SmallVector<kernel::NodeId> ofRow;
  // For each element:
  /// The bytes of `reread`, of all full-size loads, and of those that every row shares.
  unsigned rereadBytes = 0;
  unsigned loadedBytes = 0;
  unsigned sharedByRowsBytes = 0;
  /// The most bytes of registers that one pass leaves to later ones.
  unsigned carriedBytes = 0;

private:
  /// Bit `i` stands for pass `i`, and the last for all later ones too.
  std::vector<uint64_t> surePasses;
};

} // namespace thunder::gpu
