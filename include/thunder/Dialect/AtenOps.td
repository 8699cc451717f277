// The ATen operators that have a decomposition. Any other is a `thunder.call`.

include "thunder/Dialect/Call.td"

// `schema` is PyTorch's own, without the `aten::`. It names the op, and `Schema.h` checks calls by it.
class Aten<string schema, string name = !substr(schema, 0, !find(schema, "("))>
    : Thunder_CallOp<"aten." # name, 0> {
  let cppNamespace = "::thunder::aten";
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kSchema = R"schema(aten::}] # schema # [{)schema";
    ::llvm::StringRef getTarget() { return "aten::}] # name # [{"; }
    ::mlir::LogicalResult verify() { return ::thunder::verifyAgainstSchema(*this); }
  }];
}

//===- Views ----------------------------------------------------------------------------------===//

def AliasOp : Aten<"alias(Tensor(a) self) -> Tensor(a)">;
def DetachOp : Aten<"detach(Tensor(a) self) -> Tensor(a)">;
def LiftFreshOp : Aten<"lift_fresh(Tensor(a) self) -> Tensor(a)">;
def ViewOp : Aten<"view(Tensor(a) self, SymInt[] size) -> Tensor(a)">;
def UnsafeViewOp : Aten<"_unsafe_view(Tensor self, SymInt[] size) -> Tensor">;
def ViewDtypeOp : Aten<"view.dtype(Tensor(a) self, ScalarType dtype) -> Tensor(a)">;
def TOp : Aten<"t(Tensor(a) self) -> Tensor(a)">;
def TransposeIntOp : Aten<"transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)">;
def PermuteOp : Aten<"permute(Tensor(a) self, int[] dims) -> Tensor(a)">;
def ExpandOp : Aten<"expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)">;
def UnsqueezeOp : Aten<"unsqueeze(Tensor(a) self, int dim) -> Tensor(a)">;
def SqueezeOp : Aten<"squeeze(Tensor(a) self) -> Tensor(a)">;
def SqueezeDimOp : Aten<"squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)">;
def SqueezeDimsOp : Aten<"squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)">;
def SliceTensorOp : Aten<"slice.Tensor(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor(a)">;
def SelectIntOp : Aten<"select.int(Tensor(a) self, int dim, SymInt index) -> Tensor(a)">;
def SplitTensorOp : Aten<"split.Tensor(Tensor(a -> *) self, SymInt split_size, int dim=0) -> Tensor(a)[]">;
def SplitWithSizesOp : Aten<"split_with_sizes(Tensor(a -> *) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]">;
def UnbindIntOp : Aten<"unbind.int(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]">;

//===- Copies and rearrangements --------------------------------------------------------------===//

def CloneOp : Aten<"clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor">;
def LiftFreshCopyOp : Aten<"lift_fresh_copy(Tensor self) -> Tensor">;
def ToCopyOp : Aten<"_to_copy(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, bool non_blocking=False, MemoryFormat? memory_format=None) -> Tensor">;
def CopyOp : Aten<"copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor">;
def FlipOp : Aten<"flip(Tensor self, int[] dims) -> Tensor">;
def RollOp : Aten<"roll(Tensor self, SymInt[1] shifts, int[1] dims=[]) -> Tensor">;
def RepeatOp : Aten<"repeat(Tensor self, SymInt[] repeats) -> Tensor">;
def CatOp : Aten<"cat(Tensor[] tensors, int dim=0) -> Tensor">;
def StackOp : Aten<"stack(Tensor[] tensors, int dim=0) -> Tensor">;
def ConstantPadNdOp : Aten<"constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0) -> Tensor">;
def SliceScatterOp : Aten<"slice_scatter(Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor">;
def SelectScatterOp : Aten<"select_scatter(Tensor self, Tensor src, int dim, SymInt index) -> Tensor">;
def SliceBackwardOp : Aten<"slice_backward(Tensor grad_output, SymInt[] input_sizes, int dim, SymInt start, SymInt end, SymInt step) -> Tensor">;
def SelectBackwardOp : Aten<"select_backward(Tensor grad_output, SymInt[] input_sizes, int dim, SymInt index) -> Tensor">;
def TrilOp : Aten<"tril(Tensor self, SymInt diagonal=0) -> Tensor">;
def TriuOp : Aten<"triu(Tensor self, SymInt diagonal=0) -> Tensor">;

//===- Factories ------------------------------------------------------------------------------===//

def EmptyMemoryFormatOp : Aten<"empty.memory_format(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor">;
def EmptyStridedOp : Aten<"empty_strided(SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def EmptyLikeOp : Aten<"empty_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor">;
def NewEmptyOp : Aten<"new_empty(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def NewEmptyStridedOp : Aten<"new_empty_strided(Tensor self, SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def ZeroOp : Aten<"zero(Tensor self) -> Tensor">;
def ZerosOp : Aten<"zeros(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def ZerosLikeOp : Aten<"zeros_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor">;
def NewZerosOp : Aten<"new_zeros(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def OnesOp : Aten<"ones(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def OnesLikeOp : Aten<"ones_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor">;
def NewOnesOp : Aten<"new_ones(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def FullOp : Aten<"full(SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def FullLikeOp : Aten<"full_like(Tensor self, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor">;
def NewFullOp : Aten<"new_full(Tensor self, SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def ScalarTensorOp : Aten<"scalar_tensor(Scalar s, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def FillScalarOp : Aten<"fill.Scalar(Tensor self, Scalar value) -> Tensor">;
def FillTensorOp : Aten<"fill.Tensor(Tensor self, Tensor value) -> Tensor">;
def ArangeOp : Aten<"arange(Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def ArangeStartOp : Aten<"arange.start(Scalar start, Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def ArangeStartStepOp : Aten<"arange.start_step(Scalar start, Scalar end, Scalar step=1, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def EyeOp : Aten<"eye(SymInt n, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;
def EyeMOp : Aten<"eye.m(SymInt n, SymInt m, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor">;

//===- Indexing -------------------------------------------------------------------------------===//

def EmbeddingOp : Aten<"embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False) -> Tensor">;
def IndexTensorOp : Aten<"index.Tensor(Tensor self, Tensor?[] indices) -> Tensor">;
def UnsafeIndexTensorOp : Aten<"_unsafe_index.Tensor(Tensor self, Tensor?[] indices) -> Tensor">;
def IndexSelectOp : Aten<"index_select(Tensor self, int dim, Tensor index) -> Tensor">;
def GatherOp : Aten<"gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor">;

//===- Unary functions ------------------------------------------------------------------------===//

def AbsOp : Aten<"abs(Tensor self) -> Tensor">;
def NegOp : Aten<"neg(Tensor self) -> Tensor">;
def SignOp : Aten<"sign(Tensor self) -> Tensor">;
def SgnOp : Aten<"sgn(Tensor self) -> Tensor">;
def SignbitOp : Aten<"signbit(Tensor self) -> Tensor">;
def CeilOp : Aten<"ceil(Tensor self) -> Tensor">;
def FloorOp : Aten<"floor(Tensor self) -> Tensor">;
def RoundOp : Aten<"round(Tensor self) -> Tensor">;
def TruncOp : Aten<"trunc(Tensor self) -> Tensor">;
def FracOp : Aten<"frac(Tensor self) -> Tensor">;
def ReciprocalOp : Aten<"reciprocal(Tensor self) -> Tensor">;
def SqrtOp : Aten<"sqrt(Tensor self) -> Tensor">;
def RsqrtOp : Aten<"rsqrt(Tensor self) -> Tensor">;
def ExpOp : Aten<"exp(Tensor self) -> Tensor">;
def Exp2Op : Aten<"exp2(Tensor self) -> Tensor">;
def Expm1Op : Aten<"expm1(Tensor self) -> Tensor">;
def LogOp : Aten<"log(Tensor self) -> Tensor">;
def Log10Op : Aten<"log10(Tensor self) -> Tensor">;
def Log1pOp : Aten<"log1p(Tensor self) -> Tensor">;
def Log2Op : Aten<"log2(Tensor self) -> Tensor">;
def SinOp : Aten<"sin(Tensor self) -> Tensor">;
def CosOp : Aten<"cos(Tensor self) -> Tensor">;
def TanOp : Aten<"tan(Tensor self) -> Tensor">;
def AsinOp : Aten<"asin(Tensor self) -> Tensor">;
def AcosOp : Aten<"acos(Tensor self) -> Tensor">;
def AtanOp : Aten<"atan(Tensor self) -> Tensor">;
def SinhOp : Aten<"sinh(Tensor self) -> Tensor">;
def CoshOp : Aten<"cosh(Tensor self) -> Tensor">;
def TanhOp : Aten<"tanh(Tensor self) -> Tensor">;
def AsinhOp : Aten<"asinh(Tensor self) -> Tensor">;
def AcoshOp : Aten<"acosh(Tensor self) -> Tensor">;
def AtanhOp : Aten<"atanh(Tensor self) -> Tensor">;
def ErfOp : Aten<"erf(Tensor self) -> Tensor">;
def ErfcOp : Aten<"erfc(Tensor self) -> Tensor">;
def LgammaOp : Aten<"lgamma(Tensor self) -> Tensor">;
def IsnanOp : Aten<"isnan(Tensor self) -> Tensor">;
def IsinfOp : Aten<"isinf(Tensor self) -> Tensor">;
def NanToNumOp : Aten<"nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor">;

//===- Arithmetic -----------------------------------------------------------------------------===//

def AddTensorOp : Aten<"add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor">;
def AddScalarOp : Aten<"add.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor">;
def SubTensorOp : Aten<"sub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor">;
def SubScalarOp : Aten<"sub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor">;
def RsubTensorOp : Aten<"rsub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor">;
def RsubScalarOp : Aten<"rsub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor">;
def MulTensorOp : Aten<"mul.Tensor(Tensor self, Tensor other) -> Tensor">;
def MulScalarOp : Aten<"mul.Scalar(Tensor self, Scalar other) -> Tensor">;
def DivTensorOp : Aten<"div.Tensor(Tensor self, Tensor other) -> Tensor">;
def DivScalarOp : Aten<"div.Scalar(Tensor self, Scalar other) -> Tensor">;
def DivTensorModeOp : Aten<"div.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor">;
def TrueDivideTensorOp : Aten<"true_divide.Tensor(Tensor self, Tensor other) -> Tensor">;
def FloorDivideOp : Aten<"floor_divide(Tensor self, Tensor other) -> Tensor">;
def RemainderTensorOp : Aten<"remainder.Tensor(Tensor self, Tensor other) -> Tensor">;
def RemainderScalarOp : Aten<"remainder.Scalar(Tensor self, Scalar other) -> Tensor">;
def FmodTensorOp : Aten<"fmod.Tensor(Tensor self, Tensor other) -> Tensor">;
def FmodScalarOp : Aten<"fmod.Scalar(Tensor self, Scalar other) -> Tensor">;
def PowTensorTensorOp : Aten<"pow.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor">;
def PowTensorScalarOp : Aten<"pow.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor">;
def PowScalarOp : Aten<"pow.Scalar(Scalar self, Tensor exponent) -> Tensor">;
def Atan2Op : Aten<"atan2(Tensor self, Tensor other) -> Tensor">;
def CopysignTensorOp : Aten<"copysign.Tensor(Tensor self, Tensor other) -> Tensor">;
def NextafterOp : Aten<"nextafter(Tensor self, Tensor other) -> Tensor">;
def LerpScalarOp : Aten<"lerp.Scalar(Tensor self, Tensor end, Scalar weight) -> Tensor">;
def LerpTensorOp : Aten<"lerp.Tensor(Tensor self, Tensor end, Tensor weight) -> Tensor">;
def AddcmulOp : Aten<"addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor">;
def AddcdivOp : Aten<"addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor">;

//===- Comparisons, selection and bits --------------------------------------------------------===//

def EqTensorOp : Aten<"eq.Tensor(Tensor self, Tensor other) -> Tensor">;
def EqScalarOp : Aten<"eq.Scalar(Tensor self, Scalar other) -> Tensor">;
def NeTensorOp : Aten<"ne.Tensor(Tensor self, Tensor other) -> Tensor">;
def NeScalarOp : Aten<"ne.Scalar(Tensor self, Scalar other) -> Tensor">;
def LtTensorOp : Aten<"lt.Tensor(Tensor self, Tensor other) -> Tensor">;
def LtScalarOp : Aten<"lt.Scalar(Tensor self, Scalar other) -> Tensor">;
def LeTensorOp : Aten<"le.Tensor(Tensor self, Tensor other) -> Tensor">;
def LeScalarOp : Aten<"le.Scalar(Tensor self, Scalar other) -> Tensor">;
def GtTensorOp : Aten<"gt.Tensor(Tensor self, Tensor other) -> Tensor">;
def GtScalarOp : Aten<"gt.Scalar(Tensor self, Scalar other) -> Tensor">;
def GeTensorOp : Aten<"ge.Tensor(Tensor self, Tensor other) -> Tensor">;
def GeScalarOp : Aten<"ge.Scalar(Tensor self, Scalar other) -> Tensor">;
def MaximumOp : Aten<"maximum(Tensor self, Tensor other) -> Tensor">;
def MinimumOp : Aten<"minimum(Tensor self, Tensor other) -> Tensor">;
def ClampOp : Aten<"clamp(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor">;
def ClampTensorOp : Aten<"clamp.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor">;
def ClampMinOp : Aten<"clamp_min(Tensor self, Scalar min) -> Tensor">;
def ClampMinTensorOp : Aten<"clamp_min.Tensor(Tensor self, Tensor min) -> Tensor">;
def ClampMaxOp : Aten<"clamp_max(Tensor self, Scalar max) -> Tensor">;
def ClampMaxTensorOp : Aten<"clamp_max.Tensor(Tensor self, Tensor max) -> Tensor">;
def WhereSelfOp : Aten<"where.self(Tensor condition, Tensor self, Tensor other) -> Tensor">;
def MaskedFillScalarOp : Aten<"masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor">;
def MaskedFillTensorOp : Aten<"masked_fill.Tensor(Tensor self, Tensor mask, Tensor value) -> Tensor">;
def LogicalNotOp : Aten<"logical_not(Tensor self) -> Tensor">;
def LogicalAndOp : Aten<"logical_and(Tensor self, Tensor other) -> Tensor">;
def LogicalOrOp : Aten<"logical_or(Tensor self, Tensor other) -> Tensor">;
def LogicalXorOp : Aten<"logical_xor(Tensor self, Tensor other) -> Tensor">;
def BitwiseNotOp : Aten<"bitwise_not(Tensor self) -> Tensor">;
def BitwiseAndTensorOp : Aten<"bitwise_and.Tensor(Tensor self, Tensor other) -> Tensor">;
def BitwiseAndScalarOp : Aten<"bitwise_and.Scalar(Tensor self, Scalar other) -> Tensor">;
def BitwiseOrTensorOp : Aten<"bitwise_or.Tensor(Tensor self, Tensor other) -> Tensor">;
def BitwiseOrScalarOp : Aten<"bitwise_or.Scalar(Tensor self, Scalar other) -> Tensor">;
def BitwiseXorTensorOp : Aten<"bitwise_xor.Tensor(Tensor self, Tensor other) -> Tensor">;
def BitwiseXorScalarOp : Aten<"bitwise_xor.Scalar(Tensor self, Scalar other) -> Tensor">;
def BitwiseLeftShiftTensorOp : Aten<"bitwise_left_shift.Tensor(Tensor self, Tensor other) -> Tensor">;
def BitwiseRightShiftTensorOp : Aten<"bitwise_right_shift.Tensor(Tensor self, Tensor other) -> Tensor">;
def LshiftTensorOp : Aten<"__lshift__.Tensor(Tensor self, Tensor other) -> Tensor">;
def LshiftScalarOp : Aten<"__lshift__.Scalar(Tensor self, Scalar other) -> Tensor">;
def RshiftTensorOp : Aten<"__rshift__.Tensor(Tensor self, Tensor other) -> Tensor">;
def RshiftScalarOp : Aten<"__rshift__.Scalar(Tensor self, Scalar other) -> Tensor">;

//===- Activations and dropout ----------------------------------------------------------------===//

def ReluOp : Aten<"relu(Tensor self) -> Tensor">;
def ThresholdBackwardOp : Aten<"threshold_backward(Tensor grad_output, Tensor self, Scalar threshold) -> Tensor">;
def SigmoidOp : Aten<"sigmoid(Tensor self) -> Tensor">;
def SigmoidBackwardOp : Aten<"sigmoid_backward(Tensor grad_output, Tensor output) -> Tensor">;
def TanhBackwardOp : Aten<"tanh_backward(Tensor grad_output, Tensor output) -> Tensor">;
def GeluOp : Aten<"gelu(Tensor self, *, str approximate=\"none\") -> Tensor">;
def GeluBackwardOp : Aten<"gelu_backward(Tensor grad_output, Tensor self, *, str approximate=\"none\") -> Tensor">;
def SiluOp : Aten<"silu(Tensor self) -> Tensor">;
def SiluBackwardOp : Aten<"silu_backward(Tensor grad_output, Tensor self) -> Tensor">;
def LeakyReluOp : Aten<"leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor">;
def LeakyReluBackwardOp : Aten<"leaky_relu_backward(Tensor grad_output, Tensor self, Scalar negative_slope, bool self_is_result) -> Tensor">;
def EluOp : Aten<"elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor">;
def EluBackwardOp : Aten<"elu_backward(Tensor grad_output, Scalar alpha, Scalar scale, Scalar input_scale, bool is_result, Tensor self_or_result) -> Tensor">;
def HardtanhOp : Aten<"hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor">;
def HardtanhBackwardOp : Aten<"hardtanh_backward(Tensor grad_output, Tensor self, Scalar min_val, Scalar max_val) -> Tensor">;
def HardsigmoidOp : Aten<"hardsigmoid(Tensor self) -> Tensor">;
def HardsigmoidBackwardOp : Aten<"hardsigmoid_backward(Tensor grad_output, Tensor self) -> Tensor">;
def HardswishOp : Aten<"hardswish(Tensor self) -> Tensor">;
def HardswishBackwardOp : Aten<"hardswish_backward(Tensor grad_output, Tensor self) -> Tensor">;
def SoftplusOp : Aten<"softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor">;
def SoftplusBackwardOp : Aten<"softplus_backward(Tensor grad_output, Tensor self, Scalar beta, Scalar threshold) -> Tensor">;
def LogSigmoidForwardOp : Aten<"log_sigmoid_forward(Tensor self) -> (Tensor output, Tensor buffer)">;
def LogSigmoidBackwardOp : Aten<"log_sigmoid_backward(Tensor grad_output, Tensor self, Tensor buffer) -> Tensor">;
def MishOp : Aten<"mish(Tensor self) -> Tensor">;
def MishBackwardOp : Aten<"mish_backward(Tensor grad_output, Tensor self) -> Tensor">;
def NativeDropoutOp : Aten<"native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)">;
def NativeDropoutBackwardOp : Aten<"native_dropout_backward(Tensor grad_output, Tensor mask, float scale) -> Tensor">;

//===- Reductions -----------------------------------------------------------------------------===//

def SumOp : Aten<"sum(Tensor self, *, ScalarType? dtype=None) -> Tensor">;
def SumDimIntListOp : Aten<"sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor">;
def MeanOp : Aten<"mean(Tensor self, *, ScalarType? dtype=None) -> Tensor">;
def MeanDimOp : Aten<"mean.dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor">;
def ProdOp : Aten<"prod(Tensor self, *, ScalarType? dtype=None) -> Tensor">;
def ProdDimIntOp : Aten<"prod.dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor">;
def AmaxOp : Aten<"amax(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor">;
def AminOp : Aten<"amin(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor">;
def MaxOp : Aten<"max(Tensor self) -> Tensor">;
def MinOp : Aten<"min(Tensor self) -> Tensor">;
def MaxDimOp : Aten<"max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)">;
def MinDimOp : Aten<"min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)">;
def ArgmaxOp : Aten<"argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor">;
def ArgminOp : Aten<"argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor">;
def AnyOp : Aten<"any(Tensor self) -> Tensor">;
def AnyDimOp : Aten<"any.dim(Tensor self, int dim, bool keepdim=False) -> Tensor">;
def AnyDimsOp : Aten<"any.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor">;
def AllOp : Aten<"all(Tensor self) -> Tensor">;
def AllDimOp : Aten<"all.dim(Tensor self, int dim, bool keepdim=False) -> Tensor">;
def AllDimsOp : Aten<"all.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor">;
def VarCorrectionOp : Aten<"var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor">;
def StdCorrectionOp : Aten<"std.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor">;
def VarMeanCorrectionOp : Aten<"var_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> (Tensor, Tensor)">;
def LogsumexpOp : Aten<"logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor">;
def LinalgVectorNormOp : Aten<"linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor">;

//===- Softmax and norms ----------------------------------------------------------------------===//

def SoftmaxOp : Aten<"_softmax(Tensor self, int dim, bool half_to_float) -> Tensor">;
def SafeSoftmaxOp : Aten<"_safe_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor">;
def LogSoftmaxOp : Aten<"_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor">;
def SoftmaxBackwardDataOp : Aten<"_softmax_backward_data(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype) -> Tensor">;
def LogSoftmaxBackwardDataOp : Aten<"_log_softmax_backward_data(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype) -> Tensor">;
def NativeLayerNormOp : Aten<"native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, float eps) -> (Tensor, Tensor, Tensor)">;
def NativeLayerNormBackwardOp : Aten<"native_layer_norm_backward(Tensor grad_out, Tensor input, SymInt[] normalized_shape, Tensor mean, Tensor rstd, Tensor? weight, Tensor? bias, bool[3] output_mask) -> (Tensor, Tensor, Tensor)">;
def FusedRmsNormOp : Aten<"_fused_rms_norm(Tensor input, int[] normalized_shape, Tensor? weight, float? eps) -> (Tensor, Tensor)">;
def FusedRmsNormBackwardOp : Aten<"_fused_rms_norm_backward(Tensor grad_out, Tensor input, int[] normalized_shape, Tensor rstd, Tensor? weight, bool[2] output_mask) -> (Tensor, Tensor)">;
def NativeGroupNormOp : Aten<"native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, SymInt HxW, int group, float eps) -> (Tensor, Tensor, Tensor)">;
def NativeGroupNormBackwardOp : Aten<"native_group_norm_backward(Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, Tensor? weight, SymInt N, SymInt C, SymInt HxW, int group, bool[3] output_mask) -> (Tensor, Tensor, Tensor)">;
def NativeBatchNormLegitNoStatsOp : Aten<"_native_batch_norm_legit.no_stats(Tensor input, Tensor? weight, Tensor? bias, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)">;
def NativeBatchNormLegitFunctionalOp : Aten<"_native_batch_norm_legit_functional(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor, Tensor running_mean_out, Tensor running_var_out)">;
def NativeBatchNormLegitNoTrainingOp : Aten<"_native_batch_norm_legit_no_training(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor running_var, float momentum, float eps) -> (Tensor, Tensor, Tensor)">;
def NativeBatchNormBackwardOp : Aten<"native_batch_norm_backward(Tensor grad_out, Tensor input, Tensor? weight, Tensor? running_mean, Tensor? running_var, Tensor? save_mean, Tensor? save_invstd, bool train, float eps, bool[3] output_mask) -> (Tensor, Tensor, Tensor)">;

//===- Losses ---------------------------------------------------------------------------------===//

def NllLossForwardOp : Aten<"nll_loss_forward(Tensor self, Tensor target, Tensor? weight, int reduction, SymInt ignore_index) -> (Tensor output, Tensor total_weight)">;
def NllLossBackwardOp : Aten<"nll_loss_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight, int reduction, SymInt ignore_index, Tensor total_weight) -> Tensor">;
def MseLossOp : Aten<"mse_loss(Tensor self, Tensor target, int reduction=1) -> Tensor">;
def MseLossBackwardOp : Aten<"mse_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction) -> Tensor">;
def SmoothL1LossOp : Aten<"smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1.) -> Tensor">;
def SmoothL1LossBackwardOp : Aten<"smooth_l1_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction, float beta) -> Tensor">;
def HuberLossOp : Aten<"huber_loss(Tensor self, Tensor target, int reduction=1, float delta=1.) -> Tensor">;
def HuberLossBackwardOp : Aten<"huber_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction, float delta) -> Tensor">;
def BinaryCrossEntropyWithLogitsOp : Aten<"binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? pos_weight=None, int reduction=1) -> Tensor">;

//===- Lists of tensors -----------------------------------------------------------------------===//

def ForeachAddListOp : Aten<"_foreach_add.List(Tensor[] self, Tensor[] other, *, Scalar alpha=1) -> Tensor[]">;
def ForeachAddScalarOp : Aten<"_foreach_add.Scalar(Tensor[] self, Scalar scalar) -> Tensor[]">;
def ForeachSubListOp : Aten<"_foreach_sub.List(Tensor[] self, Tensor[] other, *, Scalar alpha=1) -> Tensor[]">;
def ForeachSubScalarOp : Aten<"_foreach_sub.Scalar(Tensor[] self, Scalar scalar) -> Tensor[]">;
def ForeachMulListOp : Aten<"_foreach_mul.List(Tensor[] self, Tensor[] other) -> Tensor[]">;
def ForeachMulScalarOp : Aten<"_foreach_mul.Scalar(Tensor[] self, Scalar scalar) -> Tensor[]">;
def ForeachMulTensorOp : Aten<"_foreach_mul.Tensor(Tensor[] self, Tensor other) -> Tensor[]">;
def ForeachDivListOp : Aten<"_foreach_div.List(Tensor[] self, Tensor[] other) -> Tensor[]">;
def ForeachDivScalarOp : Aten<"_foreach_div.Scalar(Tensor[] self, Scalar scalar) -> Tensor[]">;
def ForeachDivScalarListOp : Aten<"_foreach_div.ScalarList(Tensor[] self, Scalar[] scalars) -> Tensor[]">;
def ForeachNegOp : Aten<"_foreach_neg(Tensor[] self) -> Tensor[]">;
def ForeachSqrtOp : Aten<"_foreach_sqrt(Tensor[] self) -> Tensor[]">;
def ForeachReciprocalOp : Aten<"_foreach_reciprocal(Tensor[] self) -> Tensor[]">;
def ForeachPowScalarOp : Aten<"_foreach_pow.Scalar(Tensor[] self, Scalar exponent) -> Tensor[]">;
def ForeachPowScalarAndTensorOp : Aten<"_foreach_pow.ScalarAndTensor(Scalar self, Tensor[] exponent) -> Tensor[]">;
def ForeachLerpScalarOp : Aten<"_foreach_lerp.Scalar(Tensor[] self, Tensor[] tensors1, Scalar weight) -> Tensor[]">;
def ForeachAddcmulScalarOp : Aten<"_foreach_addcmul.Scalar(Tensor[] self, Tensor[] tensor1, Tensor[] tensor2, Scalar value=1) -> Tensor[]">;
def ForeachAddcdivScalarOp : Aten<"_foreach_addcdiv.Scalar(Tensor[] self, Tensor[] tensor1, Tensor[] tensor2, Scalar value=1) -> Tensor[]">;
def ForeachAddcdivScalarListOp : Aten<"_foreach_addcdiv.ScalarList(Tensor[] self, Tensor[] tensor1, Tensor[] tensor2, Scalar[] scalars) -> Tensor[]">;
def ForeachNormScalarOp : Aten<"_foreach_norm.Scalar(Tensor[] self, Scalar ord=2, ScalarType? dtype=None) -> Tensor[]">;
