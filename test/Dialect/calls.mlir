// RUN: thunder-opt %s | thunder-opt | FileCheck %s
// RUN: thunder-opt %s --mlir-print-op-generic | thunder-opt | FileCheck %s

!f32 = !thunder.tensor<[], f32>
!f32_4 = !thunder.tensor<[4], f32>
!f32_4x8 = !thunder.tensor<[4, 8], f32>
!f64_4 = !thunder.tensor<[4], f64>
!i64_s0x1 = !thunder.tensor<[s0, 1], i64>

// CHECK-LABEL: @numbers(
// CHECK-NEXT: "lib::f"(-9223372036854775808, 0.1, -0.0, 1.0e+30, inf, -inf, nan)
func.func @numbers() {
  thunder.call "lib::f"(-9223372036854775808, 0.1, -0.0, 1.0e+30, inf, -inf, nan) : () -> ()
  return
}

// CHECK-LABEL: @other_literals(
// CHECK-NEXT: "lib::f"(true, none, "a\22b", complex<0.0, 1.0>, size<2*s0>, 3)
func.func @other_literals() {
  thunder.call "lib::f"(true, none, "a\22b", complex<0.0, 1.0>, size<2*s0>, size<3>) : () -> ()
  return
}

// CHECK-LABEL: @options(
// CHECK-NEXT: (dtype<f64>, device<"cuda:1">, layout<strided>, memory_format<channels_last>)
func.func @options() {
  thunder.call "lib::f"(dtype<f64>, device<"cuda:1">, layout<strided>,
                        memory_format<channels_last>) : () -> ()
  return
}

// CHECK-LABEL: @lists_and_keywords(
// CHECK-NEXT: "lib::f"([none, [%arg0], []], scale = %arg1)
func.func @lists_and_keywords(%x: !f32_4, %n: !thunder.float) {
  thunder.call "lib::f"([none, [%x], []], scale = %n) : (!f32_4, !thunder.float) -> ()
  return
}

// CHECK-LABEL: @effects(
// CHECK-NEXT: ) random :
// CHECK-NEXT: ) ordered :
// CHECK-NEXT: ) binds :
// CHECK-NEXT: ) mutates aliases :
func.func @effects(%x: !f32_4) {
  %0 = thunder.call "aten::rand_like"(%x) random : (!f32_4) -> !f32_4
  thunder.call "aten::_print"("hello") ordered : () -> ()
  %1 = thunder.call "aten::nonzero"(%x) binds : (!f32_4) -> !i64_s0x1
  %2 = thunder.call "aten::copy_"(%x, %0) mutates aliases : (!f32_4, !f32_4) -> !f32_4
  return
}

// CHECK-LABEL: @aten_op(
// CHECK-NEXT: thunder.aten.sum.dim_IntList(%arg0, [1], dtype = dtype<f64>)
func.func @aten_op(%x: !f32_4x8) {
  %0 = thunder.aten.sum.dim_IntList(%x, [1], dtype = dtype<f64>) : (!f32_4x8) -> !f64_4
  return
}

// CHECK-LABEL: @aten_op_is_as_lenient_as_pytorch(
// CHECK-NEXT: thunder.aten.add.Tensor(other = size<s0>, self = %arg0)
// CHECK-NEXT: thunder.aten.amax(%arg0, 0)
func.func @aten_op_is_as_lenient_as_pytorch(%x: !f32_4) {
  %0 = thunder.aten.add.Tensor(other = size<s0>, self = %x) : (!f32_4) -> !f32_4
  %1 = thunder.aten.amax(%x, 0) : (!f32_4) -> !f32
  return
}

// CHECK-LABEL: @scalar_and_callback(
// CHECK-NEXT: thunder.scalar "truediv"(size<s0>, 2)
// CHECK-NEXT: thunder.callback "cond"(%0) : (!thunder.float) -> (!thunder.object, none)
func.func @scalar_and_callback() {
  %0 = thunder.scalar "truediv"(size<s0>, 2) : () -> !thunder.float
  %1:2 = thunder.callback "cond"(%0) : (!thunder.float) -> (!thunder.object, none)
  return
}
