// The ATen operators that have a decomposition. Any other is a `thunder.call`.

include "thunder/Dialect/Call.td"

class Aten<string name> : Thunder_CallOp<"aten." # name, 0> {
  let cppNamespace = "::thunder::aten";
  let extraClassDeclaration = "::llvm::StringRef getTarget() { return \"aten::" # name # "\"; }";
}

def Aten_AddTensorOp : Aten<"add.Tensor">;
