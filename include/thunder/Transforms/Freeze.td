include "mlir/Pass/PassBase.td"

def FreezePass : Pass<"thunder-freeze", "::mlir::ModuleOp"> {
  let summary = "Computes once what depends only on inputs that do not change";
  let description = [{
    It moves those torch ops into a subgraph, whose `thunder.invoke` is marked `thunder.once`. Views,
    ops that give more elements than they take, and values that are returned or written to stay. A
    weight that meets only a few rows in a product on the CPU is repacked as `linear` keeps it.
    The frozen inputs are marked `thunder.frozen`.
  }];
  let options = [ListOption<"inputs", "inputs", "unsigned", "The positions of the frozen inputs">];
}

def PackWeightsPass : Pass<"thunder-pack-weights", "::mlir::ModuleOp"> {
  let summary = "Prepares frozen weights for the kernels that read them";
  let description = [{
    It does for prims what `thunder-freeze` has done for torch ops, by that pass's marks. A frozen
    operand of a product is stored in the panels that its target asks for. Copies of weights in
    another layout, and vectors such as a batch norm's scale, are computed once.
  }];
}

def ChooseLayoutsPass : Pass<"thunder-choose-layouts", "::mlir::func::FuncOp"> {
  let summary = "Keeps images channels-last from one convolution to the next";
  let description = [{
    It changes the strides of the convolutions' results, and of what is computed from their elements.
    Copies convert the images on their way in, and give eager's strides back to any op that can tell
    them and to the caller. Nothing changes unless the target's gain outweighs those copies.
  }];
  let options = [
    ListOption<"executors", "executors", "std::string", "Only their targets are asked; cpu if not given">
  ];
}
