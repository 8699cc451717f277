#ifndef THUNDER_TYPES_TD
#define THUNDER_TYPES_TD

include "mlir/IR/AttrTypeBase.td"
include "thunder/Dialect/Base.td"

def Thunder_ExprParam : AttrOrTypeParameter<"::thunder::Expr", "an integer expression"> {
  let cppAccessorType = "const ::thunder::Expr &";
  let parser = "::thunder::parseExpr($_parser)";
  let printer = "$_printer << $_self.str()";
}

class Thunder_Type<string name, string keyword> : TypeDef<Thunder_Dialect, name> {
  let mnemonic = keyword;
}

def Thunder_Tensor : Thunder_Type<"Tensor", "tensor"> {
  let summary = "a tensor";
  let description = [{
    Sizes, dtype, device and strides, as in `!thunder.tensor<[s0, 8], f32, "cuda:0", strides [1, s0]>`.
    The device `"cpu"` and contiguous strides are left out. A size or stride is a polynomial over the
    graph's symbols (`s0` is never negative, `n0` may be) and `floordiv`, `mod`, `max` and `min`.
  }];
  let parameters = (ins "::thunder::SizesAttr":$shape, "::thunder::DType":$dtype,
                        "::mlir::StringAttr":$device, "::thunder::SizesAttr":$layout);
  let skipDefaultBuilders = 1;
  let builders = [
    TypeBuilderWithInferredContext<(ins "::llvm::ArrayRef<::thunder::Expr>":$sizes,
        "::thunder::DType":$dtype, "::mlir::StringAttr":$device,
        CArg<"::llvm::ArrayRef<::thunder::Expr>", "{}">:$strides)>
  ];
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<Expr> getSizes() const { return getShape().getValue(); }
    ::llvm::ArrayRef<Expr> getStrides() const { return getLayout().getValue(); }
    int64_t getRank() const { return getSizes().size(); }
    Expr getNumElements() const { return product(getSizes()); }
    /// Whether a size is the constant zero.
    bool isEmpty() const;
    /// Whether elements lie at these strides too. The stride of a dimension of size 1 is free.
    bool hasStrides(::llvm::ArrayRef<Expr> strides) const;
    bool isContiguous() const { return hasStrides(contiguousStrides(getSizes())); }
    /// Both give a contiguous type.
    TensorType withSizes(::llvm::ArrayRef<Expr> sizes) const {
      return get(sizes, getDtype(), getDevice());
    }
    TensorType withDtype(DType dtype) const { return get(getSizes(), dtype, getDevice()); }
  }];
}

def Thunder_Int : Thunder_Type<"Int", "int"> {
  let summary = "a Python int";
  let description = "The type holds the value, as in `!thunder.int<4*s0>`.";
  let parameters = (ins Thunder_ExprParam:$value);
  let assemblyFormat = "`<` $value `>`";
}

def Thunder_Float : Thunder_Type<"Float", "float"> { let summary = "a Python float"; }
def Thunder_Bool : Thunder_Type<"Bool", "bool"> { let summary = "a Python bool"; }
def Thunder_Object : Thunder_Type<"Object", "object"> {
  let summary = "a value that is only handed on";
  let description = "A device mesh, an effect token or a sparse tensor, for example.";
}

class Thunder_Attr<string name, string keyword> : AttrDef<Thunder_Dialect, name> {
  let mnemonic = keyword;
}

def Thunder_SizeAttr : Thunder_Attr<"Size", "size"> {
  let summary = "an integer that depends on the graph's symbols";
  let parameters = (ins Thunder_ExprParam:$value);
  let assemblyFormat = "`<` $value `>`";
}

def Thunder_SizesAttr : Thunder_Attr<"Sizes", "sizes"> {
  let summary = "a list of integer expressions";
  // An `Expr` owns memory, so an array of them cannot live in the context's allocator.
  let parameters = (ins AttrOrTypeParameter<"::std::vector<::thunder::Expr>", "">:$exprs);
  let hasCustomAssemblyFormat = 1;
  let genAccessors = 0;
  let extraClassDeclaration = "::llvm::ArrayRef<Expr> getValue() const;";
}

def Thunder_OperandAttr : Thunder_Attr<"Operand", "operand"> {
  let summary = "the place of an SSA operand among a call's arguments";
  let parameters = (ins "unsigned":$index);
  let assemblyFormat = "`<` $index `>`";
}

def Thunder_OptionAttr : Thunder_Attr<"Option", "option"> {
  let summary = "a dtype, device, layout or memory format as a call's argument";
  let parameters = (ins EnumParameter<Thunder_OptionKind>:$kind, StringRefParameter<>:$value);
  let assemblyFormat = "`<` $kind $value `>`";
  let genVerifyDecl = 1;
}

def Thunder_ComplexAttr : Thunder_Attr<"Complex", "complex"> {
  let summary = "a Python complex number";
  let parameters = (ins "::mlir::FloatAttr":$real, "::mlir::FloatAttr":$imag);
  let assemblyFormat = "`<` $real `,` $imag `>`";
}

def Thunder_PhaseAttr : Thunder_Attr<"Phase", "phase"> {
  let summary = "one parallel loop of a generated kernel";
  let description = [{
    `function` runs tasks `0` to `tasks`. A thread should take at least `grain` of them, and needs
    `scratch` bytes of its own.
  }];
  let parameters = (ins "::mlir::StringAttr":$function, Thunder_ExprParam:$tasks,
                        Thunder_ExprParam:$grain, Thunder_ExprParam:$scratch);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Thunder_VariantAttr : Thunder_Attr<"Variant", "variant"> {
  let summary = "faster phases of a generated kernel, for the launches that allow them";
  let description = [{
    They can run if none of `conditions` is negative, and if the tensors at the positions `aligned`,
    among the operands and then the results, begin at multiples of 16 bytes.
  }];
  let parameters = (ins ArrayRefParameter<"::thunder::PhaseAttr">:$phases,
                        "::thunder::SizesAttr":$conditions, "::mlir::DenseI64ArrayAttr":$aligned);
  let assemblyFormat = "`<` `[` $phases `]` `conditions` $conditions `aligned` $aligned `>`";
}

def Thunder_KernelAttr : Thunder_Attr<"Kernel", "kernel"> {
  let summary = "how to launch the code that was generated for an outlined region";
  let description = [{
    The phases run one after another, get the values of `symbols`, and share `workspace` bytes.
    `overwrites` holds pairs of a result and an operand of the same byte size and strides, flattened:
    the kernel is still right if the two are one buffer. The first of the `variants` that can run
    takes the place of the phases.
  }];
  let parameters = (ins ArrayRefParameter<"::thunder::PhaseAttr">:$phases,
                        "::thunder::SizesAttr":$symbols, Thunder_ExprParam:$workspace,
                        "::mlir::DenseI64ArrayAttr":$overwrites,
                        OptionalArrayRefParameter<"::thunder::VariantAttr">:$variants);
  let builders = [
    AttrBuilder<(ins "::llvm::ArrayRef<::thunder::PhaseAttr>":$phases,
                     "::thunder::SizesAttr":$symbols, "const ::thunder::Expr &":$workspace,
                     "::mlir::DenseI64ArrayAttr":$overwrites),
                "return $_get($_ctxt, phases, symbols, workspace, overwrites, "
                "::llvm::ArrayRef<VariantAttr>());">
  ];
  let assemblyFormat = [{
    `<` `[` $phases `]` `symbols` $symbols `workspace` $workspace `overwrites` $overwrites
    (`variants` `[` $variants^ `]`)? `>`
  }];
}

def Thunder_GpuAttr : Thunder_Attr<"Gpu", "gpu"> {
  let summary = "the GPU that kernels are fused and scheduled for";
  let description = [{
    `arch` is 90 for sm_90. `threads`, `registers` and `shared_bytes` are those of each of the
    `multiprocessors`. `bandwidth` is the memory's, in GB/s. If the GPU is `emulated`, its kernels
    take CPU tensors.
  }];
  let parameters = (ins "unsigned":$arch, "unsigned":$multiprocessors, "unsigned":$threads,
                        "unsigned":$registers, "unsigned":$shared_bytes, "unsigned":$l2_bytes,
                        "unsigned":$bandwidth, DefaultValuedParameter<"bool", "false">:$emulated);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif
