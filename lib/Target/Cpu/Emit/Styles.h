// The loop nests of each style of schedule.

#pragma once

#include "PhaseEmitter.h"

namespace thunder::cpu {

void emitElementwise(Kernel &kernel);
void emitTiles(Kernel &kernel);
void emitColumns(Kernel &kernel);
void emitSerial(Kernel &kernel);
void emitRows(Kernel &kernel);
void emitSplitRows(Kernel &kernel);
void emitSplitColumns(Kernel &kernel);
void emitProducts(Kernel &kernel);
void emitAttention(Kernel &kernel);

/// A phase that runs `body` on each vector along `axis`, at each position of the rest of `axes`.
/// With no axes at all it runs once. `roots` says which nodes the body needs.
void emitLanewise(Kernel &kernel, kernel::AxisSet axes, unsigned axis, const Expr &elements,
                  double nanoseconds, ArrayRef<kernel::NodeId> roots,
                  llvm::function_ref<void(PhaseEmitter &, Evaluator &)> body);

/// A phase for the bulk of a kernel's work.
inline PhaseEmitter mainPhase(Kernel &kernel, const Expr &tasks) {
  const kernel::Plan &plan = kernel.plan;
  return {kernel, tasks, plan.count(plan.allAxes()), estimateNanoseconds(plan, kernel.schedule)};
}

} // namespace thunder::cpu
