include "mlir/Pass/PassBase.td"

def RetargetPass : Pass<"thunder-retarget", "::mlir::func::FuncOp"> {
  let summary = "Moves a graph that was captured on the CPU to a CUDA device";
  let description = [{
    So a GPU's graphs can be compiled where PyTorch has none to trace on. It takes imported graphs,
    and changes every CPU tensor's type and every `device<"cpu">` argument. Attention that only the
    CPU has becomes ATen's memory-efficient attention; the values that a forward graph saves for its
    backward graph keep their sizes and strides. Fails on callbacks, on oneDNN's operators, and on
    attention that the CUDA kernel cannot do.
  }];
  let options = [
    Option<"device", "device", "std::string", "\"cuda:0\"", "The device, such as cuda:0">
  ];
}
