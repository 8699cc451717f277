include "mlir/Pass/PassBase.td"

class GraphPass<string name> : Pass<name, "::mlir::func::FuncOp">;

def ClaimPass : GraphPass<"thunder-claim"> {
  let summary = "Gives each op to the first executor that accepts it";
  let description = [{
    Sets `thunder.executor` on every call and prim that has none. A fuser accepts a torch op by
    accepting its decomposition. `torch` and `python` follow the listed executors, and an op that
    falls to them gets the fusers' reasons as `thunder.unfused`. Fails on a prim that nobody takes.
  }];
  let options = [
    ListOption<"executors", "executors", "std::string", "Executors by priority; cpu if not given">,
    Option<"draws", "draws", "std::string", "", "Sets `thunder.draws`: philox or aten">
  ];
}

def DecomposePass : GraphPass<"thunder-decompose"> {
  let summary = "Replaces torch ops by prims";
  let description = [{
    Decomposes the ops that a fuser has claimed, and unclaimed ops that have a decomposition. The
    prims inherit the claim and the location. An unclaimed op that stays gets `thunder.unfused`.
  }];
}

def SimplifyPass : GraphPass<"thunder-simplify"> {
  let summary = "Folds, merges equal prims and removes unused ops";
  let description = [{
    Values, NaNs, signed zeros and rounding stay as they are, and so does the storage sharing that a
    caller can see. Calls are never merged, and those with an effect are never removed.
  }];
}

def FusePass : GraphPass<"thunder-fuse"> {
  let summary = "Groups claimed ops into regions";
  let description = [{
    Each region of a fuser is one kernel. Cheap producers are repeated in their consumers' regions,
    and two regions merge if one loop nest can compute both and the fuser estimates a gain. Views
    that calls or the caller need stay outside and share storage. The ops of any other executor that
    has regions are grouped by consecutive runs.

    It does the work of these passes, in this order: `thunder-narrow-writes`, `thunder-update-chains`,
    `thunder-order-updates`, `thunder-copy-for-writes`, `thunder-choose-roots`, `thunder-form-regions`,
    `thunder-place-writes`, `thunder-group-runs`, `thunder-share-kernels` and, unless `merge` is off,
    `thunder-bundle-kernels`.
  }];
  let options = [
    Option<"merge", "merge", "bool", "true", "Merge regions; if off, each computes one value">
  ];
}

def OutlinePass : Pass<"thunder-outline", "::mlir::ModuleOp"> {
  let summary = "Moves each region into a function, and launches that";
  let description = "Identical regions share a function, so they compile once.";
}

def PlanBuffersPass : GraphPass<"thunder-plan-buffers"> {
  let summary = "Frees values after their last use, and lets kernels take over dead buffers";
  let description = [{
    Intermediates of constant sizes that only CPU kernels use also get places in one arena, as far as
    that does not raise the peak of memory.
  }];
  let options = [
    ListOption<"released", "released", "unsigned", "The inputs that are freed after their last use">
  ];
}
