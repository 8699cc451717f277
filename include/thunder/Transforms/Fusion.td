// The steps of `thunder-fuse`, in its order.

include "mlir/Pass/PassBase.td"

class FusionStepPass<string name> : Pass<name, "::mlir::func::FuncOp">;

def NarrowWritesPass : FusionStepPass<"thunder-narrow-writes"> {
  let summary = "Cuts each write down to the elements that change";
  let description = [{
    `copy_(update_slice(x, new), x)` becomes `copy_(new, slice(x))`, at the place of the update.
    Scatters, and PyTorch's operators such as `index_copy`, likewise come to change `x` itself. An
    update stays if something still needs the old elements. Only writes that a fuser has claimed
    are narrowed, and the users of their results use their destinations afterwards.
  }];
}

def UpdateChainsPass : FusionStepPass<"thunder-update-chains"> {
  let summary = "Does a long chain of updates to one tensor in place";
  let description = [{
    A loop that writes `x[t]` arrives as a chain of whole tensors, each a changed copy of the last.
    The first link still makes a new tensor, and the others become writes to that. A short chain
    stays, since it fuses into one kernel.
  }];
}

def OrderUpdatesPass : FusionStepPass<"thunder-order-updates"> {
  let summary = "Brings the prims that update one tensor together";
  let description = [{
    An optimizer applies each operator to all parameters before the next, which puts one parameter's
    prims too far apart to merge. So a long run of prims before a write is put in depth-first order.
    And what computes only an attention's query is moved past the writes to its caches.
  }];
}

def CopyForWritesPass : FusionStepPass<"thunder-copy-for-writes"> {
  let summary = "Adds the copies that scatters and writes need";
  let description = [{
    A scatter's kernel changes its first operand, so that becomes a `clone`, unless the next op
    writes the result back to it. A write whose source is a view gets a `clone` too, since a kernel
    stores only what it computes.
  }];
}

def ChooseRootsPass : FusionStepPass<"thunder-choose-roots"> {
  let summary = "Marks the values that get a place in memory";
  let description = [{
    It sets `thunder.storage` anew on the prims that fusers have claimed. A prim without it is computed
    afresh in each kernel that needs it. A view that has to lie in memory and cannot share its
    operand's gets a `clone`.

    | Mark | Meaning |
    |---|---|
    | `"root"` | It is stored, unless a merge saves that: a reduction, what a call or the caller needs, or what is costly to repeat. |
    | `"kept"` | A root that is stored even after a merge, since its readers skip elements whose check may fail. |
    | `"alias"` | A view that is made outside any kernel, and shares storage. |
  }];
}

def FormRegionsPass : FusionStepPass<"thunder-form-regions"> {
  let summary = "Makes a region of each root, and merges regions";
  let description = [{
    It expects `thunder-copy-for-writes` and `thunder-choose-roots` to have run, and removes the marks.
    You may edit them first; it fails if a value that must lie in memory has none. Two regions merge if
    that leaves no cycle, one loop nest can compute both, and the fuser estimates a gain. Writes stay
    outside the regions, and no merge crosses one.
  }];
  let options = [
    Option<"merge", "merge", "bool", "true", "Merge regions; if off, each computes one value">
  ];
}

def PlaceWritesPass : FusionStepPass<"thunder-place-writes"> {
  let summary = "Moves each write into a kernel";
  let description = [{
    A `copy_` joins the region that computes its source, whose result then lies in the destination's
    memory. It becomes a region of its own if the old elements are still needed, or if that kernel
    reads them elsewhere or can fail. A scatter's region comes to write into the scatter's operand.
  }];
}

def GroupRunsPass : FusionStepPass<"thunder-group-runs"> {
  let summary = "Makes a region of each run of ops that the host executes";
  let description = [{
    A run is a stretch of consecutive ops of one executor that has regions and is no fuser. For a
    declared executor, the symbols that the inputs do not reveal become inputs too.
  }];
}

def ShareKernelsPass : FusionStepPass<"thunder-share-kernels"> {
  let summary = "Makes the kernels of an unrolled loop's steps identical";
  let description = [{
    Where many regions differ only in the offsets of slices and in numbers, those become operands.
    `thunder-outline` then gives the regions one function. A region with a schedule stays as it is.
  }];
}

def BundleKernelsPass : FusionStepPass<"thunder-bundle-kernels"> {
  let summary = "Puts kernels that can share a launch side by side";
  let description = [{
    Regions that do not depend on each other, with no call between them, are moved together and get
    the same `thunder.bundle`, if their executor has bundles. `thunder-gpu-bundle` joins their code.
  }];
}
