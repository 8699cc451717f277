include "mlir/Pass/PassBase.td"

def CpuTargetPass : Pass<"thunder-cpu-target", "::mlir::ModuleOp"> {
  let summary = "Names the processor that later passes compile for";
  let description = [{
    Records it as `thunder.cpu`. Without that, they compile for the host. It must have the host's
    architecture.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "", "LLVM's name, such as znver4 or x86-64-v3">
  ];
}

def CpuSchedulePass : Pass<"thunder-cpu-schedule", "::mlir::func::FuncOp"> {
  let summary = "Chooses how each CPU kernel's loops map to vectors and threads";
  let description = [{
    Records the choice as `thunder.schedule` on each outlined function of the `cpu` executor, unless
    it has one. Fails on a function that no single loop nest, or not its own schedule, can compute.
  }];
  let options = [
    Option<"threads", "threads", "unsigned", "1", "The number of threads to tune for">,
    Option<"cacheBytes", "cache-bytes", "uint64_t", "0", "The last-level cache; 0 for the target's">,
    Option<"vectorBits", "vector-bits", "unsigned", "0", "A vector register's width; the target's if 0">,
    Option<"bf16Terms", "bf16-terms", "unsigned", "0", "The `terms` of bf16 products; the target's if 0">,
    Option<"int8Terms", "int8-terms", "unsigned", "0", "The `terms` of int8 products; the target's if 0">,
    Option<"candidates", "candidates", "bool", "false", "Also list others, as `thunder.candidates`">
  ];
}

def CpuLowerPass : Pass<"thunder-cpu-lower", "::mlir::ModuleOp"> {
  let summary = "Generates the loops of each scheduled CPU kernel";
  let description = [{
    Adds a nested module of scf, vector and arith code for each kernel, and tells how to launch it in
    the function's `thunder.kernel`. The function keeps its prims, for traces.
  }];
}

def CpuToLLVMPass : Pass<"thunder-cpu-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Converts the CPU kernels' code to the LLVM dialect";
}

def CpuLinkPass : Pass<"thunder-cpu-link", "::mlir::ModuleOp"> {
  let summary = "Compiles the CPU kernels' code into `thunder.cpu_binary`";
  let options = [
    Option<"threads", "threads", "unsigned", "1", "The number of threads to compile on">
  ];
}
