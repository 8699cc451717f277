// Forward and backward as one graph of steps, each with the price of running it a second time.
// Prices count bytes that go to or from memory.

#pragma once

#include "Calls.h"
#include "Transforms/Claim/Decomposition.h"

#include "thunder/Kernel/Hints.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"

namespace thunder::training {

/// A prim of an op that the cut may go through, or else a whole op.
struct Step {
  Operation *op;
  /// Where a prim gives a result of its op, that result stands for it.
  SmallVector<Value, 3> reads;
  SmallVector<Value, 1> makes;
  double price = 0;
  enum class Repeat : uint8_t {
    Freely,
    /// It is slow, or its sums might come out differently.
    UnderBudget,
    Never,
  };
  Repeat repeat = Repeat::Freely;
  /// Whether only backward can run it.
  bool isPinned = false;
};

struct JointOp {
  Operation *op;
  /// Null unless a fuser computes it.
  std::unique_ptr<Decomposition> parts;
  /// Whether its steps are the prims of `parts`.
  bool isOpen = false;
  bool isView = false;
  /// Whether its operands have to lie in memory.
  bool readsMemory = true;
  std::vector<Step> steps;
};

struct Cut {
  /// What backward has, and those among them that it gets from forward.
  llvm::DenseSet<Value> needed, saved;
  llvm::DenseSet<const Step *> inBackward;
  /// Of what is saved, besides the graph's inputs.
  double bytes = 0;
};

class JointGraph {
public:
  JointGraph(mlir::func::FuncOp graph, ArrayRef<unsigned> seeds, ArrayRef<unsigned> kept);

  /// With `thrift` above 1, holding a byte costs so many times more, and slow steps may be
  /// repeated.
  Cut cut(double thrift = 1) const;

  /// In the order of the block, without its terminator.
  std::vector<JointOp> ops;

private:
  /// What it takes to save a value.
  struct Holding {
    double bytes = 0;
    /// How often each byte is moved for that.
    double moves = 0;
    /// Zero if it stays in memory anyway.
    double rent = 0;
    bool isAllowed = true;
    /// Whether it is no result of one of forward's ops. Of equal cuts, one through those is easier
    /// to read.
    bool isUnusual = false;
  };

  void decompose(JointOp &own, const StorageFacts &facts);
  void addSteps(JointOp &own);
  void priceParts(Step &step, Operation *prim) const;
  void priceCall(Step &step) const;
  void applyPolicy(JointOp &own);
  Holding holdingOf(Value value) const;
  /// Whether `test` holds for a user of `value` that is no view, through any views.
  bool anyReader(Value value,
                 llvm::function_ref<bool(Operation *user, const JointOp *)> test) const;

  mlir::func::FuncOp graph;
  kernel::Hints hints;
  llvm::DenseMap<Operation *, const JointOp *> byOp;
  llvm::DenseSet<Value> pinned, kept;
  llvm::MapVector<Value, Holding> holdings;
};

} // namespace thunder::training
