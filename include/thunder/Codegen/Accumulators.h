#pragma once

#include "thunder/Codegen/Evaluator.h"

namespace thunder::codegen {

/// Reductions that run side by side. Their state is that of each `Reducer`, one after another.
class Accumulators {
public:
  Accumulators(Ir &ir, const kernel::Plan &plan, ArrayRef<kernel::NodeId> reductions);

  bool empty() const { return reducers.empty(); }
  bool streams() const;
  /// The nodes that `add` reads.
  SmallVector<kernel::NodeId> operands() const;

  Vals identity(unsigned lanes) const;
  /// Takes in the elements at the evaluator's lanes, which may be fewer than the state's. If there
  /// is a scalar condition `active`, they count only where it holds.
  Vals add(const Vals &state, Evaluator &evaluator, Val active = {}) const;
  /// Takes in the elements of several places at once, which costs less than one after another. A
  /// scalar state takes in all their lanes, and a vector state each lane in its own.
  Vals addGroup(const Vals &state, ArrayRef<Evaluator *> places) const;
  Vals combine(const Vals &a, const Vals &b) const;
  Vals combineLanes(const Vals &state) const;
  Vals widen(const Vals &state) const;
  /// Makes the results known to `evaluator`.
  void finish(const Vals &state, Evaluator &evaluator) const;

private:
  struct Member {
    kernel::NodeId node;
    Reducer reducer;
    unsigned first;
    unsigned size;

    Vals of(const Vals &state) const { return Vals(ArrayRef(state).slice(first, size)); }
  };

  Vals forEach(llvm::function_ref<Vals(const Member &)> function) const;

  const kernel::Plan *plan;
  SmallVector<Member> reducers;
};

/// What one pass over the reduced axes computes.
struct Pass {
  /// The reductions over `plan.reduced` and the full-size stores that belong to pass `number`.
  Pass(Ir &ir, const kernel::Plan &plan, unsigned number);

  /// Stores, after computing everything, so that a result may overwrite an operand.
  void computeAndStore(Evaluator &evaluator, Val active = {}) const;
  /// The same, and adds to the reductions.
  Vals step(Evaluator &evaluator, const Vals &state, Val active = {}) const;

  Accumulators accumulators;
  SmallVector<const kernel::Store *> stores;
  SmallVector<kernel::NodeId> roots;
};

/// The reductions among `reductions` whose operands are known in pass `number`.
SmallVector<kernel::NodeId> reductionsOfPass(const kernel::Plan &plan,
                                             ArrayRef<kernel::NodeId> reductions, unsigned number);
SmallVector<kernel::NodeId> crossReductionsByPass(const kernel::Plan &plan);
/// Emits the stores that run along just `axes`.
void emitStoresAlong(const kernel::Plan &plan, kernel::AxisSet axes, Evaluator &evaluator);
/// Runs a plan's scan or scatter along its serial axes, at the place that `outer` has on the
/// others.
void emitSerialWalk(Ir &ir, const kernel::Plan &plan, Evaluator &outer);

} // namespace thunder::codegen
