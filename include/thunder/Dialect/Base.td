#ifndef THUNDER_BASE_TD
#define THUNDER_BASE_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Thunder_Dialect : Dialect {
  let name = "thunder";
  let cppNamespace = "::thunder";
  let summary = "PyTorch programs, from ATen operators to fused regions";
  let description = [{
    A graph is a public `func.func` of one block. A tensor that lies in memory has exactly the
    strides of its type, and the importer gives every value the strides it has in eager PyTorch.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let extraClassDeclaration = [{
  private:
    void registerTypesAndAttributes();
    void registerAtenOps();
    void registerGraphOps();
    void registerPrims();
  }];
}

class Thunder_Op<string mnemonic, list<Trait> traits = []> : Op<Thunder_Dialect, mnemonic, traits>;

// An enum from a list of [C++ name, keyword] pairs.
class Thunder_Enum<string name, string summary, list<list<string>> cases>
    : I32EnumAttr<name, summary,
                  !foreach(i, !range(cases), I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::thunder";
}

def Thunder_DType : Thunder_Enum<"DType", "a PyTorch dtype", [
  ["Bool", "bool"], ["U8", "u8"], ["I8", "i8"], ["I16", "i16"], ["I32", "i32"], ["I64", "i64"],
  ["F16", "f16"], ["BF16", "bf16"], ["F32", "f32"], ["F64", "f64"],
  // Kernels do not compute in the dtypes from here on; torch calls do.
  ["C32", "c32"], ["C64", "c64"], ["C128", "c128"],
  ["U16", "u16"], ["U32", "u32"], ["U64", "u64"],
  ["F8E4M3FN", "f8_e4m3fn"], ["F8E4M3FNUZ", "f8_e4m3fnuz"], ["F8E5M2", "f8_e5m2"],
  ["F8E5M2FNUZ", "f8_e5m2fnuz"], ["F8E8M0FNU", "f8_e8m0fnu"]]>;

def Thunder_Effect : Thunder_Enum<"Effect", "what a call does besides computing its results", [
  ["Random", "random"],    // Draws from a generator. Kept, and kept in order with other effects.
  ["Ordered", "ordered"],  // Prints, asserts or communicates. Kept in order likewise.
  ["Binds", "binds"],      // Also gives a symbol its value, so nothing moves up past it.
  ["Mutates", "mutates"]]  // Also writes to an operand, so nothing moves past it either way.
>;

def Thunder_OptionKind : Thunder_Enum<"OptionKind", "the kind of a tensor option", [
  ["DType", "dtype"], ["Device", "device"], ["Layout", "layout"],
  ["MemoryFormat", "memory_format"]]>;

def Thunder_IndexCheck : Thunder_Enum<"IndexCheck", "whose rule and error a bad index follows", [
  ["Index", "index"],  // Negative indices count from the end; in all other cases they are errors.
  ["Select", "select"], ["Gather", "gather"], ["Target", "target"]]>;

#endif
