// RUN: thunder-translate %s --to-trace > %t.py
// RUN: FileCheck %s < %t.py
// RUN: %python -m ast %t.py

!x = !thunder.tensor<[4], f32>

//      CHECK: import math
// CHECK-NEXT: import operator
// CHECK-NEXT: import thunder

// CHECK-LABEL: def literals(
// CHECK: ltorch.f(arg0, [1, None, [True]], -0.0, 1.0e-05, float("-inf"), float("nan"), complex(0.0, 1.0), "text", dtype=torch.bfloat16, device=torch.device("cuda:0"), layout=torch.strided, memory_format=torch.channels_last)
func.func @literals(%x: !x) {
  thunder.call "aten::f"(%x, [1, none, [true]], -0.0, 1.0e-5, -inf, nan, complex<0.0, 1.0>, "text",
      dtype = dtype<bf16>, device = device<"cuda:0">, layout = layout<strided>,
      memory_format = memory_format<channels_last>) : (!x) -> ()
  return
}

// CHECK-LABEL: def prefixes(
//      CHECK: t0 = torch.ops.aten.cumsum(arg0, 0)
// CHECK-NEXT:   # not fused: it has no decomposition
// CHECK-NEXT: (t1, o2) = torch.ops.aten.sort.stable(t0)
// CHECK-NEXT: t3 = mylib_kernel(t1)
// CHECK-NEXT: t4 = cond0(t3)
func.func @prefixes(%x: !x) -> !x {
  %0 = thunder.call "aten::cumsum"(%x, 0)
      {thunder.executor = "torch", thunder.unfused = "it has no decomposition"} : (!x) -> !x
  %1:2 = thunder.call "aten::sort.stable"(%0) {thunder.executor = "torch"} : (!x) -> (!x, none)
  %2 = thunder.call "mylib::kernel"(%1#0) : (!x) -> !x
  %3 = thunder.callback "cond0"(%2) ordered : (!x) -> !x
  return %3 : !x
}

// CHECK-LABEL: def symbols(
// CHECK-NEXT: # arg0: "int n2"
// CHECK-NEXT: # arg1: "cuda:0 ui8[s0, (s0 // 2)]"
// CHECK-NEXT: n2 = arg0
// CHECK-NEXT: s0 = arg1.size(0)
// CHECK-NEXT: s1 = arg1.stride(0)
// CHECK-NEXT: f0 = operator.truediv(s0 + 1, n2) # f0: "float"
// CHECK-NEXT: i1 = math.ceil(f0) # i1: "int s3"
// CHECK-NEXT: s3 = i1
// CHECK-NEXT: f2 = torch.sym_float(s3)
// CHECK-NEXT: i3 = 4*s3
// CHECK-NEXT: return (f2, i3)
!strided = !thunder.tensor<[s0, floordiv(s0, 2)], u8, "cuda:0", strides [s1, 1]>
func.func @symbols(%n: !thunder.int<n2>, %x: !strided) -> (!thunder.float, !thunder.int<4*s3>) {
  %0 = thunder.scalar "truediv"(size<s0 + 1>, size<n2>) : () -> !thunder.float
  %1 = thunder.scalar "ceil"(%0) binds : (!thunder.float) -> !thunder.int<s3>
  %2 = thunder.scalar "sym_float"(size<s3>) : () -> !thunder.float
  %3 = thunder.size : !thunder.int<4*s3>
  return %2, %3 : !thunder.float, !thunder.int<4*s3>
}

// CHECK-LABEL: def constants(
// CHECK-NEXT: t0 = torch.tensor(0.5, device="cpu", dtype=torch.bfloat16)
// CHECK-NEXT: t1 = torch.tensor([True, False], device="cpu", dtype=torch.bool).view((2, 1))
// CHECK-NEXT: t2 = torch.tensor([255], device="cpu", dtype=torch.uint8)
// CHECK-NEXT: t3 = constant0 # t3: "cpu f32[100]"
// CHECK-NEXT: return ()
func.func @constants() {
  %0 = thunder.constant dense<0.5> : tensor<1xbf16> -> !thunder.tensor<[], bf16>
  %1 = thunder.constant dense<[1, 0]> : tensor<2xi8> -> !thunder.tensor<[2, 1], bool>
  %2 = thunder.constant dense<-1> : tensor<1xi8> -> !thunder.tensor<[1], u8>
  %3 = thunder.constant dense<1.0> : tensor<100xf32> -> !thunder.tensor<[100], f32>
  return
}
