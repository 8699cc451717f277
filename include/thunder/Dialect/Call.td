#ifndef THUNDER_CALL_TD
#define THUNDER_CALL_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "thunder/Dialect/Types.td"

def Thunder_CallInterface : OpInterface<"Call"> {
  let cppNamespace = "::thunder";
  let description = [{
    An op written like a Python call, with positional arguments and then keywords:

    ```mlir
    %s = thunder.aten.sum.dim_IntList(%x, [1], dtype = dtype<f64>) : (!x) -> !s
    %i = thunder.call "aten::nonzero"(%x) binds : (!x) -> !thunder.tensor<[s1, 2], i64>
    ```

    An argument is an SSA value, an integer, a float (`inf`, `-inf` and `nan` too), `true`, `false`,
    `none`, a string, a list of arguments, `size<2*s0>`, `complex<0.0, 1.0>`, `dtype<f32>`,
    `device<"cpu">`, `layout<strided>` or `memory_format<channels_last>`. An effect may follow the
    arguments, and then `aliases` if a result can share storage with an operand or if the call looks
    at an operand's storage beyond its elements. Returned tuples and lists are flattened into
    results, and a slot that holds `None` has the type `none`.
  }];
  let methods = [
    InterfaceMethod<"An operator's schema name such as `aten::add.Tensor`, or a function's name.",
                    "::llvm::StringRef", "getTarget">,
    InterfaceMethod<"All arguments. `none` is a `UnitAttr`, and an SSA value an `OperandAttr`.",
                    "::mlir::ArrayAttr", "getArgs">,
    InterfaceMethod<"The names of the last arguments.", "::mlir::ArrayAttr", "getKeywords">,
    InterfaceMethod<"", "::std::optional<::thunder::Effect>", "getEffect">,
    InterfaceMethod<"", "bool", "getAliases">,
  ];
  let verify = "return ::thunder::verifyCall($_op);";
}

class Thunder_CallOp<string mnemonic, bit namesTarget, list<Trait> traits = []>
    : Thunder_Op<mnemonic, traits # [Thunder_CallInterface,
                                     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let arguments = !con(!if(namesTarget, (ins StrAttr:$target), (ins)),
                       (ins Variadic<AnyType>:$inputs, ArrayAttr:$args, StrArrayAttr:$keywords,
                            OptionalAttr<Thunder_Effect>:$effect, UnitAttr:$aliases));
  let results = (outs Variadic<AnyType>:$outputs);
  let hasCustomAssemblyFormat = 1;
  let extraClassDefinition = [{
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser, ::mlir::OperationState &state) {
      return ::thunder::parseCall(parser, state, }] # !if(namesTarget, "true", "false") # [{);
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) { ::thunder::printCall(printer, *this); }
    void $cppClass::getEffects(::llvm::SmallVectorImpl<::mlir::MemoryEffects::EffectInstance> &effects) {
      ::thunder::getCallEffects(*this, effects);
    }
  }];
}

#endif
