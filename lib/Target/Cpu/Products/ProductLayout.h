// Matrix products as their schedules see them. Vectors run along the result's columns, which may be
// either side of the product: the wide factor spans the columns, and the tall one the rows.

#pragma once

#include "Factor.h"
#include "Microkernels.h"
#include "Target/Cpu/Schedule/Schedule.h"

namespace thunder::cpu {

struct Product {
  kernel::NodeId sum;
  Factor tall;
  Factor wide;
  Microkernel microkernel;
};

struct ProductLayout {
  /// Nothing unless the schedule's `axis` can be the columns and its `tileAxis` the rows. For a
  /// single row, `tileAxis` is the depth's.
  static std::optional<ProductLayout> of(const kernel::Plan &plan, const Schedule &schedule);

  /// Results are finished this many rows at a time.
  int64_t stripRows() const;
  /// Tasks begin at multiples of these.
  int64_t rowGranule() const { return turnsResults ? stripRows() : schedule.rows; }
  int64_t columnGranule() const { return std::max(schedule.lanes, 2 * schedule.tailLanes); }
  int64_t mostRowsOfTask() const;
  Expr rowBlocks() const;
  Expr columnBlocks() const;
  /// Whether strips of a tall factor are copied: to make its words, or because they would touch a
  /// cache line for each step.
  bool packs(const Factor &tall) const;
  /// Whether panels read a wide factor where it lies.
  bool findsPanels(const Factor &wide) const;
  /// The steps of a tall factor that a tile takes from one address; 0 for a whole block of them.
  int64_t runOf(const Factor &tall) const;

  const kernel::Plan *plan;
  Schedule schedule;
  SmallVector<Product, 2> products;
  Expr rows;
  Expr columns;
  /// In words.
  Expr depth;
  /// Several if they share the wide factors, as the places of an image do; none for a single row.
  kernel::AxisSet rowAxes;
  unsigned depthAxis;
  kernel::AxisSet batch;
  /// Whether the outputs lie in memory along the rows.
  bool turnsResults;
};

} // namespace thunder::cpu
