// Generic calls, and the ops that give a graph its structure.

include "mlir/IR/SymbolInterfaces.td"
include "thunder/Dialect/Call.td"

def Thunder_TorchCallOp : Thunder_CallOp<"call", 1> {
  let summary = "Calls any PyTorch operator by its schema name";
}

def Thunder_ScalarOp : Thunder_CallOp<"scalar", 1> {
  let summary = "Python arithmetic on numbers that a size expression cannot express";
  let description = [{
    The target is the name of a function in Python's `operator` or `math`, or of a `torch.sym_`
    function, as in `thunder.scalar "truediv"(size<s0>, 2)`. An int result binds a symbol.
  }];
}

def Thunder_CallbackOp : Thunder_CallOp<"callback", 1, [IsolatedFromAbove]> {
  let summary = "Calls a function that the host supplies by name when it loads the program";
  let description = [{
    A call of `flex_attention` also has that function's `score` and `mask` as regions of torch ops,
    after its type. They are like those of `prims.attention`, with positions of any integer dtype,
    and they capture all operands. So a fuser can take the call, and the host is only its fallback.
  }];
  let regions = (region VariadicRegion<AnyRegion>:$functions);
  let hasRegionVerifier = 1;
  // For a callback without regions.
  let builders = [
    OpBuilder<(ins "::mlir::TypeRange":$outputs, "::mlir::StringAttr":$target,
                   "::mlir::ValueRange":$inputs, "::mlir::ArrayAttr":$args,
                   "::mlir::ArrayAttr":$keywords, "::thunder::EffectAttr":$effect,
                   CArg<"::mlir::UnitAttr", "nullptr">:$aliases),
              "build($_builder, $_state, outputs, target, inputs, args, keywords, effect, aliases, 0);">,
    OpBuilder<(ins "::mlir::TypeRange":$outputs, "::llvm::StringRef":$target,
                   "::mlir::ValueRange":$inputs, "::mlir::ArrayAttr":$args,
                   "::mlir::ArrayAttr":$keywords, "::thunder::EffectAttr":$effect,
                   CArg<"bool", "false">:$aliases),
              "build($_builder, $_state, outputs, target, inputs, args, keywords, effect, aliases, 0);">,
    OpBuilder<(ins "::mlir::TypeRange":$outputs, "::mlir::ValueRange":$inputs,
                   CArg<"::llvm::ArrayRef<::mlir::NamedAttribute>", "{}">:$attributes),
              "build($_builder, $_state, outputs, inputs, attributes, 0);">
  ];
  let extraClassDeclaration = [{
    /// Whether it has the regions of `flex_attention`.
    bool attends() { return !getFunctions().empty() && !getFunctions().front().empty(); }
  }];
}

def Thunder_SizeOp : Thunder_Op<"size", [Pure]> {
  let summary = "The integer that its type spells, as an SSA value";
  let results = (outs Thunder_Int:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Thunder_NoneOp : Thunder_Op<"none", [Pure]> {
  let summary = "Python's `None` as an SSA value";
  let results = (outs NoneType:$result);
  let assemblyFormat = "attr-dict";
}

def Thunder_ConstantOp : Thunder_Op<"constant", [Pure]> {
  let summary = "A tensor that is stored with the program";
  let description = [{
    `value` holds the elements in row-major order, as a vector of builtin elements of the dtype's width.
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Thunder_Tensor:$result);
  let assemblyFormat = "$value attr-dict `->` qualified(type($result))";
  let hasVerifier = 1;
}

def Thunder_RegionOp : Thunder_Op<"region", [IsolatedFromAbove, RecursiveMemoryEffects,
                                             SingleBlock]> {
  let summary = "Ops that one executor runs as a unit";
  let description = [{
    `label` is the name in traces and profiles, such as `cpuFusion0`. A fused region's results are
    new tensors.
  }];
  let arguments = (ins StrAttr:$label, StrAttr:$executor, Variadic<AnyType>:$inputs);
  let results = (outs Variadic<AnyType>:$outputs);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $label `on` $executor `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs) $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def Thunder_YieldOp : Thunder_Op<"yield", [Pure, Terminator]> {
  let summary = "Gives a region's results";
  let hasVerifier = 1;
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Thunder_LaunchOp : Thunder_Op<"launch", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs an outlined region";
  let description = [{
    `callee` is a private function with a `thunder.executor`. Identical regions share one.
  }];
  let arguments = (ins StrAttr:$label, FlatSymbolRefAttr:$callee, Variadic<AnyType>:$inputs);
  let results = (outs Variadic<AnyType>:$outputs);
  let assemblyFormat = "$label $callee `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)";
}

def Thunder_FreeOp : Thunder_Op<"free"> {
  let summary = "Drops the graph's references to values that it no longer needs";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
  let hasVerifier = 1;
}
