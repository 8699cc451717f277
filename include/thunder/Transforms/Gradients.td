include "mlir/Pass/PassBase.td"

def PruneGradientsPass : Pass<"thunder-prune-gradients", "::mlir::func::FuncOp"> {
  let summary = "Drops the part of a backward graph that autograd would not reach";
  let description = [{
    A seed is the gradient of a result of forward. It is absent if the loss does not use that result.
    An op that depends on absent seeds and on no other goes, and a gradient that it gave becomes
    `None`. An op that stays gets zeros for such an operand. The backward of one call of a
    `torch.autograd.Function`, whose ops have one `function_call` in their locations, stays or goes
    as a whole. The arguments stay, since they may bind symbols.
  }];
  let options = [
    ListOption<"seeds", "seeds", "unsigned", "The positions of all the seeds">,
    ListOption<"absent", "absent", "unsigned", "The positions of the absent ones">,
  ];
}

def SkipAliasesPass : Pass<"thunder-skip-aliases", "::mlir::func::FuncOp"> {
  let summary = "Has calls read a tensor itself, and not an `alias` or `detach` of it";
  let description = "Autograd puts those between forward's results and the gradients that read them.";
}

def ChunkLossesPass : Pass<"thunder-chunk-losses", "::mlir::func::FuncOp"> {
  let summary = "Runs a linear layer and its cross entropy on some of the tokens at a time";
  let description = [{
    The logits may go through casts, views, a shift, constant factors and `tanh`, and nothing else
    may read them. In a joint graph each chunk also gives its part of the layer's gradients for a
    seed of 1, and backward only scales those. A call of `thunder_order::after` holds each chunk
    back until the one before it has finished.
  }];
  let options = [
    Option<"chunks", "chunks", "unsigned", "0",
           "Their number, with a warning for a loss that stays whole; 1 for none, and 0 to choose">
  ];
}

def RetypeSavedPass : Pass<"thunder-retype-saved", "::mlir::func::FuncOp"> {
  let summary = "Gives what forward hands to a gradient the dtype that it needs, and no wider one";
  let description = [{
    A maximum pooling that a fuser has claimed keeps one byte for each window in place of an index,
    and takes a ReLU before it along. Other indices reach backward by way of the narrowest integers
    that hold them. A CPU's norm of halves with f32 parameters gets f32 statistics, as in eager.
  }];
}

def ChooseSavedPass : Pass<"thunder-choose-saved", "::mlir::func::FuncOp"> {
  let summary = "Chooses what forward saves of a joint graph, and what backward computes again";
  let description = [{
    It takes the cheapest cut through the prims of the claimed ops, at the target's prices, and marks
    it with `thunder.saved` and `thunder.in_backward`. Where the cut goes through an op, calls of
    single prims take the op's place. An operand that backward needs only for its sizes becomes an
    `empty_strided`.
  }];
  let options = [
    ListOption<"seeds", "seeds", "unsigned", "The positions of the gradients that come in">,
    ListOption<"kept", "kept", "unsigned", "The positions of the inputs that stay in memory anyway">,
    Option<"budget", "budget", "double", "1",
           "The most that may be saved, as a share of what would be without a budget">,
  ];
}
