// Attention as its schedule sees it. A task takes a block of the queries of one head, or of heads
// that share their keys. `chunk` keys at a time go past it, and it meets them `rows` queries at a
// time.

#pragma once

#include "Target/Cpu/Schedule/Schedule.h"

#include "thunder/Kernel/Attention.h"

namespace thunder::cpu {

struct AttentionLayout : kernel::Attention {
  AttentionLayout(const kernel::Plan &plan, const Schedule &schedule)
      : Attention(plan), plan(plan), schedule(schedule), queries(plan.count(rows)),
        keys(plan.extents[keyAxis]), depth(plan.extents[depthAxis]),
        dtype(plan.nodes[value].dtype) {}

  /// Empty if the schedule is valid.
  StringRef whyInvalid() const;
  /// The queries that meet a block of keys while it is packed.
  Expr mostRowsAtOnce() const;
  /// Into how many tasks the queries of a head fall.
  Expr rowBlocks() const;

  const kernel::Plan &plan;
  Schedule schedule;
  Expr queries;
  Expr keys;
  Expr depth;
  DType dtype;
};

Schedule chooseAttentionSchedule(const kernel::Plan &plan, const Machine &machine);
/// On one thread, if nothing is masked.
double estimateAttention(const AttentionLayout &layout);

} // namespace thunder::cpu
