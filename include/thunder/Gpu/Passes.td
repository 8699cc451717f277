include "mlir/Pass/PassBase.td"

def GpuTargetPass : Pass<"thunder-gpu-target", "::mlir::ModuleOp"> {
  let summary = "Describes the GPU that later passes fuse and schedule for";
  let description = [{
    Records it as `thunder.gpu`. A number that is not given comes from the module's description, if
    it has one of that architecture, and else from a table of common cards. Without a description,
    later passes assume the numbers of the table's sm_90, and use no clusters.
  }];
  let options = [
    Option<"arch", "arch", "std::string", "", "sm_80 or later; the module's or sm_90 if empty">,
    Option<"multiprocessors", "multiprocessors", "unsigned", "0", "How many the GPU has">,
    Option<"threads", "threads", "unsigned", "0", "That one multiprocessor holds">,
    Option<"registers", "registers", "unsigned", "0", "Of one multiprocessor">,
    Option<"sharedBytes", "shared-bytes", "unsigned", "0", "Of one multiprocessor">,
    Option<"l2Bytes", "l2-bytes", "unsigned", "0", "The size of the L2 cache">,
    Option<"bandwidth", "bandwidth", "unsigned", "0", "The memory's, in GB/s">,
    Option<"emulate", "emulate", "bool", "false", "The emulator stands in for the GPU">,
    Option<"ifNeeded", "if-needed", "bool", "false", "Leave a module with no CUDA tensor as it is">
  ];
}

def GpuSchedulePass : Pass<"thunder-gpu-schedule", "::mlir::func::FuncOp"> {
  let summary = "Chooses how each GPU kernel's loops map to blocks, threads and vectors";
  let description = [{
    Records the choice as `thunder.schedule` on each outlined function of the `nvvm` executor, unless
    it has one. Fails on a function that no single loop nest, or not its own schedule, can compute.
  }];
  let options = [
    Option<"candidates", "candidates", "bool", "false", "Also list others, as `thunder.candidates`">
  ];
}

def GpuLowerPass : Pass<"thunder-gpu-lower", "::mlir::ModuleOp"> {
  let summary = "Generates the code of each scheduled GPU kernel";
  let description = [{
    Adds a nested module of gpu, scf, vector and arith code for each kernel, and tells how to launch
    it in the function's `thunder.kernel`: a phase's `tasks` are blocks, and its `grain` the threads
    of a block.
  }];
}

def GpuBundlePass : Pass<"thunder-gpu-bundle", "::mlir::ModuleOp"> {
  let summary = "Makes one launch of neighbouring ones that have the same `thunder.bundle`";
  let description = [{
    Each member gets a range of the blocks, and keeps the code that was generated for it. Members
    need static sizes and blocks of one size, and their parameters must fit in 4 KB together.
  }];
}
