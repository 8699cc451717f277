include "mlir/Pass/PassBase.td"

def GpuSchedulePass : Pass<"thunder-gpu-schedule", "::mlir::func::FuncOp"> {
  let summary = "Chooses how each GPU kernel's loops map to blocks, threads and vectors";
  let description = [{
    Records the choice as `thunder.schedule` on each outlined function of the `nvvm` executor. Fails
    on a function that no single loop nest can compute.
  }];
}

def GpuLowerPass : Pass<"thunder-gpu-lower", "::mlir::ModuleOp"> {
  let summary = "Generates the code of each scheduled GPU kernel";
  let description = [{
    Adds a nested module of gpu, scf, vector and arith code for each kernel, and tells how to launch
    it in the function's `thunder.kernel`: a phase's `tasks` are blocks, and its `grain` the threads
    of a block.
  }];
}
