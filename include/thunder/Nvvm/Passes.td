include "mlir/Pass/PassBase.td"

def GpuToNvvmPass : Pass<"thunder-gpu-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Converts the GPU kernels' code to the LLVM and NVVM dialects";
}

def GpuLinkPass : Pass<"thunder-gpu-link", "::mlir::ModuleOp"> {
  let summary = "Compiles the GPU kernels' code to PTX and a cubin, or for the emulator";
  let description = [{
    Replaces the nested modules by the attributes of `thunder/Nvvm/Attributes.h`. Unless
    `cuda-roots` is given, libdevice and ptxas are sought under the roots in `THUNDER_CUDA_PATH`,
    `CUDA_HOME` and `CUDA_PATH`, around an `nvcc` or `ptxas` on `PATH`, and in `/usr/local/cuda`.
  }];
  let options = [
    Option<"arch", "arch", "std::string", "", "sm_80 or later; that of `thunder.gpu` or sm_90 if empty">,
    Option<"emulate", "emulate", "bool", "false", "Compile for the emulator">,
    Option<"threads", "threads", "unsigned", "1", "The number of threads to compile on">,
    Option<"split", "split", "bool", "false", "Give each nested module's PTX apart, and no cubin">,
    ListOption<"cudaRoots", "cuda-roots", "std::string", "The only folders to seek CUDA's files in">
  ];
}
