#pragma once

#include "FusionRoots.h"

#include "thunder/Kernel/Hints.h"

#include <set>

namespace thunder {

/// Weighs storing each value against computing it afresh.
class RootChooser : FusionRoots {
public:
  /// Adds a `clone` after each view that has to lie in memory and cannot share its operand's.
  RootChooser(mlir::Block &graph, const kernel::Hints &hints);

  FusionRoots takeChoice() { return std::move(static_cast<FusionRoots &>(*this)); }

private:
  /// What computing a value afresh takes.
  struct Cone {
    unsigned cost = 0;
    unsigned size = 0;
    SmallVector<Value, 4> reads;
    std::set<Expr> symbols;
  };

  void decide(mlir::Block &graph);
  void findProductFactors(mlir::Block &graph);
  bool dropCostlyNorms(mlir::Block &graph);
  void storeWhatStepsSlice(mlir::Block &graph);
  void requireInMemory(Operation *op);
  void limitRecomputation(Operation *op);
  Cone gatherCone(Operation *op) const;
  Cone coneOfLoad(Operation *view, Operation *source) const;
  bool isCheapToRepeat(Operation *op, const Cone &cone) const;

  const kernel::Hints &hints;
  /// The prims that depend on a check which nothing else makes sure of.
  llvm::DenseSet<Operation *> fallible;
  llvm::DenseMap<Operation *, Cone> cones;
  /// What narrow products compute afresh whatever it costs: their factors in full size, and the
  /// norms in front of them, save for the reductions in `storedNorms`.
  llvm::DenseSet<Operation *> withinProducts;
  llvm::DenseSet<Operation *> storedNorms;
  /// Matrix products, and the elementwise prims that follow them.
  llvm::DenseSet<Operation *> epilogues;
};

} // namespace thunder
