// Prims neither promote nor broadcast. Their operands may differ in strides.

include "mlir/Interfaces/SideEffectInterfaces.td"
include "thunder/Dialect/Types.td"

class Thunder_Trait<string name> : NativeOpTrait<name> { let cppNamespace = "::thunder::trait"; }
def PrimTrait : Thunder_Trait<"Prim">;
def ElementwiseTrait : Thunder_Trait<"Elementwise">;
def ReductionTrait : Thunder_Trait<"Reduction">;
def ViewTrait : Thunder_Trait<"View">;

class Prim<string name, list<Trait> traits = []>
    : Thunder_Op<"prims." # name, traits # [PrimTrait, Pure]> {
  let cppNamespace = "::thunder::prims";
  let results = (outs Thunder_Tensor:$result);
  let hasVerifier = 1;
}

//===- Elementwise ------------------------------------------------------------------------------===//

// `accepts` names a `prims::Accepts`, and `gives` a `prims::Gives`.
class ElementwisePrim<string name, string what, dag operands, string accepts, string gives>
    : Prim<name, [ElementwiseTrait]> {
  let summary = what;
  let arguments = operands;
  let hasCustomAssemblyFormat = 1;
  let extraClassDefinition = [{
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser, ::mlir::OperationState &state) {
      return parseElementwise(parser, state);
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) { printElementwise(printer, *this); }
    ::mlir::LogicalResult $cppClass::verify() {
      return verifyElementwise(*this, Accepts::}] # accepts # ", Gives::" # gives # [{);
    }
  }];
}
class Unary<string name, string what, string accepts = "Float", string gives = "Same">
    : ElementwisePrim<name, what, (ins Thunder_Tensor:$a), accepts, gives>;
class Binary<string name, string what, string accepts, string gives = "Same">
    : ElementwisePrim<name, what, (ins Thunder_Tensor:$a, Thunder_Tensor:$b), accepts, gives>;
class Comparison<string name, string what> : Binary<name, what, "Any", "Bool">;

def AbsOp : Unary<"abs", "Absolute value", "Any">;
def NegOp : Unary<"neg", "Negation", "Any"> { let hasFolder = 1; }
def SignbitOp : Unary<"signbit", "Whether the sign bit is set", "Any", "Bool">;
def BitwiseNotOp : Unary<"bitwise_not", "Bitwise complement", "Exact"> { let hasFolder = 1; }
def CeilOp : Unary<"ceil", "Rounds up">;
def FloorOp : Unary<"floor", "Rounds down">;
def RoundOp : Unary<"round", "Rounds to the nearest integer, ties to even">;
def TruncOp : Unary<"trunc", "Rounds toward zero">;
def SqrtOp : Unary<"sqrt", "Square root">;
def RsqrtOp : Unary<"rsqrt", "One over the square root">;
def ExpOp : Unary<"exp", "Base-e exponential">;
def Exp2Op : Unary<"exp2", "Base-2 exponential">;
def Expm1Op : Unary<"expm1", "exp(a) - 1">;
def LogOp : Unary<"log", "Natural logarithm">;
def Log10Op : Unary<"log10", "Base-10 logarithm">;
def Log1pOp : Unary<"log1p", "log(1 + a)">;
def Log2Op : Unary<"log2", "Base-2 logarithm">;
def SinOp : Unary<"sin", "Sine">;
def CosOp : Unary<"cos", "Cosine">;
def TanOp : Unary<"tan", "Tangent">;
def AsinOp : Unary<"asin", "Inverse sine">;
def AcosOp : Unary<"acos", "Inverse cosine">;
def AtanOp : Unary<"atan", "Inverse tangent">;
def SinhOp : Unary<"sinh", "Hyperbolic sine">;
def CoshOp : Unary<"cosh", "Hyperbolic cosine">;
def TanhOp : Unary<"tanh", "Hyperbolic tangent">;
def AsinhOp : Unary<"asinh", "Inverse hyperbolic sine">;
def AcoshOp : Unary<"acosh", "Inverse hyperbolic cosine">;
def AtanhOp : Unary<"atanh", "Inverse hyperbolic tangent">;
def ErfOp : Unary<"erf", "Error function">;
def ErfcOp : Unary<"erfc", "Complementary error function">;
def LgammaOp : Unary<"lgamma", "Logarithm of the gamma function's magnitude">;

def AddOp : Binary<"add", "Sum; `or` for bool", "Arithmetic"> { let hasFolder = 1; }
def SubOp : Binary<"sub", "Difference", "Arithmetic"> { let hasFolder = 1; }
def MulOp : Binary<"mul", "Product; `and` for bool", "Arithmetic"> { let hasFolder = 1; }
def DivOp : Binary<"div", "Quotient, truncated for integers, where zero raises", "Arithmetic"> {
  let hasFolder = 1;
}
def FmodOp : Binary<"fmod", "Remainder with the dividend's sign", "Arithmetic">;
def RemainderOp : Binary<"remainder", "Remainder with the divisor's sign", "Arithmetic">;
def PowOp : Binary<"pow", "Power", "Arithmetic">;
def MaximumOp : Binary<"maximum", "The larger operand, `a` on a tie, or NaN", "Arithmetic">;
def MinimumOp : Binary<"minimum", "The smaller operand, `a` on a tie, or NaN", "Arithmetic">;
def Atan2Op : Binary<"atan2", "The angle of the point (b, a)", "Float">;
def HypotOp : Binary<"hypot", "The distance of the point (a, b) from the origin", "Float">;
def CopysignOp : Binary<"copysign", "The magnitude of `a` with the sign of `b`", "Float">;
def NextafterOp : Binary<"nextafter", "The float next to `a`, toward `b`", "Float">;
def BitwiseAndOp : Binary<"bitwise_and", "Bitwise and", "Exact">;
def BitwiseOrOp : Binary<"bitwise_or", "Bitwise or", "Exact">;
def BitwiseXorOp : Binary<"bitwise_xor", "Bitwise exclusive or", "Exact">;
def BitwiseLeftShiftOp : Binary<"bitwise_left_shift", "Left shift; 0 past the width", "Exact">;
def BitwiseRightShiftOp : Binary<"bitwise_right_shift", "Right shift; the sign past the width", "Exact">;

def EqOp : Comparison<"eq", "a == b">;
def NeOp : Comparison<"ne", "a != b">;
def LtOp : Comparison<"lt", "a < b">;
def LeOp : Comparison<"le", "a <= b">;
def GtOp : Comparison<"gt", "a > b">;
def GeOp : Comparison<"ge", "a >= b">;

def FmaOp : ElementwisePrim<"fma", "a * b + c, rounded once",
    (ins Thunder_Tensor:$a, Thunder_Tensor:$b, Thunder_Tensor:$c), "Float", "Same">;
def WhereOp : ElementwisePrim<"where", "`a` where `pred` holds, else `b`",
    (ins Thunder_Tensor:$pred, Thunder_Tensor:$a, Thunder_Tensor:$b), "PredicateAndAny", "Same"> {
  let hasFolder = 1;
}
def PhiloxOp : ElementwisePrim<"philox", "The random f32 in (0, 1] that eager's CUDA kernels draw for a position",
    (ins Thunder_Tensor:$position, Thunder_Tensor:$seed, Thunder_Tensor:$counter,
         Thunder_Tensor:$threads, Thunder_Tensor:$width), "Index", "Single"> {
  let description = [{
    The operands are i64. `threads` take `width` adjacent positions each, in turn and in rounds.
    Thread `t` reads the words of Philox4x32-10 with the key `seed`, from the block whose low and
    high halves are `counter` and `t`. A round uses `width` words, or 4 where `width` is 2. A word
    `x` gives `(x + 0.5) / 2^32`, with `x` first rounded to f32.

    Only 32 bits of `position` count. The result is unspecified unless `threads` is a positive
    multiple of 256 below 2^32, and `width` is 1, 2, 4 or 8.
  }];
}
def ConvertOp : Unary<"convert_element_type", "Converts to the result's dtype", "Any", "Any"> {
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}
def BitcastOp : Unary<"bitcast", "Reads the bits as another dtype", "Any", "SameWidth"> {
  let hasFolder = 1;
}
def CloneOp : Unary<"clone", "A copy, with the result's strides", "Any"> { let hasFolder = 1; }

//===- Factories --------------------------------------------------------------------------------===//

def FullOp : Prim<"full"> {
  let summary = "One value everywhere";
  let description = "The value is converted to the dtype as `convert_element_type` would.";
  let arguments = (ins AnyAttrOf<[BoolAttr, I64Attr, F64Attr, Thunder_SizeAttr]>:$value);
  let assemblyFormat = "custom<Literal>($value) attr-dict `:` qualified(type($result))";
  let hasVerifier = 0;
}

def IotaOp : Prim<"iota"> {
  let summary = "The vector of integers `start + i * step`";
  let arguments = (ins Thunder_SizeAttr:$start, Thunder_SizeAttr:$step);
  let assemblyFormat = "`start` $start `step` $step attr-dict `:` qualified(type($result))";
}

//===- Views and other index maps ---------------------------------------------------------------===//

class IndexMap<string name, dag attributes, string syntax, list<Trait> traits = []>
    : Prim<name, traits> {
  let arguments = !con((ins Thunder_Tensor:$a), attributes);
  let assemblyFormat = "$a " # syntax
                     # " attr-dict `:` qualified(type($a)) `->` qualified(type($result))";
}

// Outside a region, a view shares its operand's storage if the result's strides allow that.
class View<string name, dag attributes, string syntax>
    : IndexMap<name, attributes, syntax, [ViewTrait]> {
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def BroadcastInDimOp : View<"broadcast_in_dim", (ins DenseI64ArrayAttr:$dims), "`,` $dims"> {
  let summary = "Puts dimension `i` at `dims[i]`, and repeats along all others and those of size 1";
}
def ReshapeOp : View<"reshape", (ins), ""> {
  let summary = "The same elements in row-major order, with the result's sizes";
}
def TransposeOp : View<"transpose", (ins DenseI64ArrayAttr:$permutation), "`,` $permutation"> {
  let summary = "Result dimension `i` is operand dimension `permutation[i]`";
}
def SliceOp : View<"slice", (ins Thunder_SizesAttr:$starts, DenseI64ArrayAttr:$steps),
                   "`starts` $starts `steps` $steps"> {
  let summary = "`result[i] = a[starts + i * steps]`, for as many elements as the result has";
}
def StridedViewOp : View<"strided_view", (ins Thunder_SizesAttr:$starts, Thunder_SizesAttr:$steps),
                         "`starts` $starts `steps` $steps"> {
  let summary = "`result[i] = a[starts + i * steps]`, where `steps` is a matrix";
  let description = [{
    `steps` has a row for each dimension of the result, which says how far a step along it moves in
    each dimension of `a`. So the diagonal of a matrix is `steps [1, 1]`, and the windows of a
    vector that lie 2 apart are `steps [2, 1]`.
  }];
  let hasFolder = 0;
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<Expr> getStepAlong(size_t dim) {
      size_t rank = getA().getType().getRank();
      return getSteps().getValue().slice(dim * rank, rank);
    }
  }];
}

def FlipOp : IndexMap<"flip", (ins DenseI64ArrayAttr:$dims), "`,` $dims"> {
  let summary = "Reverses the given dimensions";
}

def PadOp : Prim<"pad"> {
  let summary = "Surrounds and spreads the elements with those of a 0-d tensor";
  let description = [{
    `result[low + i * (interior + 1)] = a[i]` wherever that lies within the result's sizes, so a
    negative `low` or a smaller result crops. All other elements are `value`.
  }];
  let arguments = (ins Thunder_Tensor:$a, Thunder_Tensor:$value, Thunder_SizesAttr:$low,
                       DenseI64ArrayAttr:$interior);
  let assemblyFormat = [{
    $a `,` $value `low` $low `interior` $interior attr-dict `:` functional-type(operands, results)
  }];
}

def UpdateSliceOp : Prim<"update_slice"> {
  let summary = "A copy of `a` with `result[starts + i * steps] = update[i]`";
  let arguments = (ins Thunder_Tensor:$a, Thunder_Tensor:$update, Thunder_SizesAttr:$starts,
                       DenseI64ArrayAttr:$steps);
  let assemblyFormat = [{
    $a `,` $update `starts` $starts `steps` $steps attr-dict `:` functional-type(operands, results)
  }];
}

def CatOp : Prim<"cat"> {
  let summary = "Joins tensors along a dimension";
  let arguments = (ins Variadic<Thunder_Tensor>:$tensors, I64Attr:$dim);
  let assemblyFormat = "$tensors `dim` $dim attr-dict `:` functional-type(operands, results)";
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def IndexOp : Prim<"index"> {
  let summary = "Gathers elements by checked indices";
  let description = [{
    `dims` has an entry for each dimension of `a`. Where it is -1, the index comes from the next
    of `indices`, which are i64 tensors of the result's shape. Otherwise the index is the result's own
    in that dimension, whose size must be the same. So an embedding is `dims [-1, <last>]`.
    With no `check`, an index that is out of range counts as 0.
  }];
  let arguments = (ins Thunder_Tensor:$a, Variadic<Thunder_Tensor>:$indices, DenseI64ArrayAttr:$dims,
                       OptionalAttr<Thunder_IndexCheck>:$check);
  let assemblyFormat = [{
    $a `[` $indices `]` `dims` $dims (`check` $check^)? attr-dict `:`
    functional-type(operands, results)
  }];
}

//===- Prims that go through elements in order --------------------------------------------------===//

def ScatterAtOp : Prim<"scatter_at"> {
  let summary = "A copy of `a` that has taken in `updates` at the places which `index` would read";
  let description = [{
    The updates arrive in row-major order. Each replaces the element at its place, or is combined
    with it by the prim `combine`: `add`, `mul`, `maximum` or `minimum`. With no `check`, an update
    whose index is out of range is dropped.
  }];
  let arguments = (ins Thunder_Tensor:$a, Thunder_Tensor:$updates, Variadic<Thunder_Tensor>:$indices,
                       DenseI64ArrayAttr:$dims, OptionalAttr<StrAttr>:$combine,
                       OptionalAttr<Thunder_IndexCheck>:$check);
  let assemblyFormat = [{
    $a `,` $updates `[` $indices `]` `dims` $dims (`combine` $combine^)? (`check` $check^)?
    attr-dict `:` functional-type(operands, results)
  }];
}

def ScanOp : IndexMap<"scan", (ins I64Attr:$dim, StrAttr:$combine), "`dim` $dim `combine` $combine"> {
  let summary = "Each element combined with all before it along `dim`, as `scatter_at` combines";
}

def CopyIntoOp : Thunder_Op<"prims.copy_", [PrimTrait, AllTypesMatch<["destination", "result"]>]> {
  let cppNamespace = "::thunder::prims";
  let summary = "Writes the elements of `source` over those of `destination`, and gives that";
  let description = [{
    It is the one prim with an effect. In a region, `destination` is an argument and the result is
    yielded: the kernel stores that result in the operand's memory.
  }];
  let arguments = (ins Thunder_Tensor:$source, Thunder_Tensor:$destination);
  let results = (outs Thunder_Tensor:$result);
  let assemblyFormat = [{
    $source `into` $destination attr-dict `:` qualified(type($source)) `->`
    qualified(type($destination))
  }];
  let hasVerifier = 1;
}

//===- Reductions -------------------------------------------------------------------------------===//

// `dims` rise strictly and vanish from the result.
class Reduction<string name, string what, string gives = "Same">
    : IndexMap<name, (ins DenseI64ArrayAttr:$dims), "`,` $dims", [ReductionTrait]> {
  let summary = what;
  let extraClassDefinition =
      "::mlir::LogicalResult $cppClass::verify() { return verifyReduction(*this, Gives::" # gives # "); }";
}

def SumOp : Reduction<"sum", "Sum">;
def ProdOp : Reduction<"prod", "Product">;
def AmaxOp : Reduction<"amax", "Maximum, or NaN; `any` for bool">;
def AminOp : Reduction<"amin", "Minimum, or NaN; `all` for bool">;
def ArgmaxOp : Reduction<"argmax", "Row-major position of the first maximum or NaN", "Index">;
def ArgminOp : Reduction<"argmin", "Row-major position of the first minimum or NaN", "Index">;

def MatmulOp : Prim<"matmul"> {
  let summary = "Multiplies matrices, whose leading dimensions are the same batch, and adds up in the result's dtype: theirs, f32 for f16 and bf16, or i32 for any mix of i8 and u8";
  let arguments = (ins Thunder_Tensor:$a, Thunder_Tensor:$b);
  let assemblyFormat = "$a `,` $b attr-dict `:` functional-type(operands, results)";
}

def AttentionOp : Prim<"attention", [IsolatedFromAbove]> {
  let summary = "For each query, the mean of the values, weighted by the softmax of its scores";
  let description = [{
    `query`, `key` and `value` are `[B, H, L, D]`, `[B, H, S, D]` and `[B, H, S, E]`, of one dtype:
    f32, f16 or bf16. The result is `[B, H, L, E]` in f32.

    The regions are functions of 0-d tensors, made of prims that neither reduce nor scatter. `mask`
    takes the positions in `B`, `H`, `L` and `S` as i64, and then the `captured` tensors. It yields
    whether that query sees that key. `score` takes the f32 product of the two before the same
    arguments, and yields their score. A query whose visible scores are all -inf gives zeros.

    With `statistics` the result has two more columns: each query's largest score, and the logarithm
    of the sum of its scores' exponentials.

    Three forms serve the gradient. A `plain` op has no softmax: the scores are the weights, and the
    result is a sum. A `paired` one is plain, and its first two captured tensors are another query
    and key. `score` takes their product after the first.

    With `gradients`, the query, key and value have equal sizes, and `score` yields the softmax's
    weight `P`. The op first captures the output's gradient `G`, and its product `m` with the output,
    which is `[B, H, L]` in f32. With `T = P * (G @ value^T - m)`, the result is `[B, H, L, 3 * D]`:
    `T @ key`, `T^T @ query` and `P^T @ G`, side by side.
  }];
  let arguments = (ins Thunder_Tensor:$query, Thunder_Tensor:$key, Thunder_Tensor:$value,
                       Variadic<Thunder_Tensor>:$captured, UnitAttr:$statistics,
                       UnitAttr:$plain, UnitAttr:$paired, UnitAttr:$gradients);
  let regions = (region SizedRegion<1>:$score, SizedRegion<1>:$mask);
  let assemblyFormat = [{
    $query `,` $key `,` $value (`[` $captured^ `]`)? (`statistics` $statistics^)?
    (`plain` $plain^)? (`paired` $paired^)? (`gradients` $gradients^)? attr-dict `:`
    functional-type(operands, results) `score` $score `mask` $mask
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// Batch, head, query and key.
    static constexpr unsigned kPositions = 4;
    static constexpr int64_t kStatistics = 2;
    static constexpr int64_t kGradients = 3;
    /// How many of them `score` takes.
    unsigned countProducts() { return getPaired() ? 2 : 1; }
    /// Whether `op` may stand in a region.
    static bool admits(::mlir::Operation *op);
  }];
}
