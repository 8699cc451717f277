include "mlir/Pass/PassBase.td"

def MutateInputsPass : Pass<"thunder-mutate-inputs", "::mlir::ModuleOp"> {
  let summary = "Lets subgraphs write to a graph's input, and not to a copy that is written back";
  let description = [{
    It finds a chain of `thunder.invoke`s that starts at an argument, of which each copies the one
    before, and that ends in a `copy_` to that argument. If nothing needs a value of the chain once
    the next has been made, all the copies go.
  }];
}

def DonatePass : Pass<"thunder-donate", "::mlir::func::FuncOp"> {
  let summary = "Marks the copied arguments of a `thunder.invoke` that nothing needs afterwards";
  let description = "It relies on the order of ops, so no pass that moves them may follow.";
}

def OrderForMemoryPass : Pass<"thunder-order-for-memory", "::mlir::func::FuncOp"> {
  let summary = "Orders the ops so that the fewest bytes are alive at once";
  let description = [{
    It tries orders in which an op waits until its result is needed, and in which an op that frees more
    than it allocates runs as soon as it can. Draws keep their order, and nothing passes a write
    or any other effect. The order stays as it is unless the peak falls by a twentieth and
    by `gain`.
  }];
  let options = [
    ListOption<"released", "released", "unsigned", "The inputs that are freed after their last use">,
    Option<"gain", "gain", "int64_t", "int64_t(1) << 20", "The fewest bytes that are worth another order">,
  ];
}

def OverlapCollectivesPass : Pass<"thunder-overlap-collectives", "::mlir::func::FuncOp"> {
  let summary = "Starts collectives early and waits for them late";
  let description = [{
    What the next collective needs runs first, and a `wait_tensor` runs when nothing else can.
    Collectives keep their order among themselves, and do not pass any effect but a random draw.
    So ranks whose graphs differ in sizes or in fusion still agree on that order.
  }];
  let options = [
    Option<"budget", "budget", "int64_t", "int64_t(256) << 20",
           "The most bytes of results that are computed ahead of their turn">
  ];
}
