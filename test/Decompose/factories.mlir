// RUN: thunder-opt %s --thunder-decompose | FileCheck %s --implicit-check-not=thunder.aten

!f32_4 = !thunder.tensor<[4], f32>
!f32_4_cuda = !thunder.tensor<[4], f32, "cuda:0">
!f32_4x4_rows = !thunder.tensor<[4, 4], f32, strides [8, 1]>
!f32_4x8 = !thunder.tensor<[4, 8], f32>
!i32_4 = !thunder.tensor<[4], i32>
!i64_4 = !thunder.tensor<[4], i64>

// CHECK-LABEL: @empty_keeps_its_strides(
// CHECK-NEXT: prims.full 0.0 {{.*}} strides [8, 1]>
func.func @empty_keeps_its_strides() -> !f32_4x4_rows {
  %r = thunder.aten.empty_strided([4, 4], [8, 1]) : () -> !f32_4x4_rows
  return %r : !f32_4x4_rows
}

// CHECK-LABEL: @like_does_not_read_its_model(
// CHECK-NEXT: prims.full 1 {{.*}}<[4], i32>
func.func @like_does_not_read_its_model(%x: !f32_4_cuda) -> !i32_4 {
  %r = thunder.aten.ones_like(%x, dtype = dtype<i32>, device = device<"cpu">)
      : (!f32_4_cuda) -> !i32_4
  return %r : !i32_4
}

// CHECK-LABEL: @full_of_a_symbol(
// CHECK-NEXT: prims.full size<s0>
func.func @full_of_a_symbol(%n: !thunder.int<s0>) -> !i64_4 {
  %r = thunder.aten.full([4], %n) : (!thunder.int<s0>) -> !i64_4
  return %r : !i64_4
}

// CHECK-LABEL: @integer_arange_is_an_iota(
// CHECK-NEXT: prims.iota start <s0> step <1>
// CHECK-NEXT: return
func.func @integer_arange_is_an_iota(%n: !thunder.int<s0>) -> !i64_4 {
  %r = thunder.aten.arange.start(%n, size<s0 + 4>) : (!thunder.int<s0>) -> !i64_4
  return %r : !i64_4
}

// CHECK-LABEL: @float_arange_counts_in_f64(
// CHECK: prims.add {{.*}}<[4], f64>
// CHECK-NEXT: prims.convert_element_type
func.func @float_arange_counts_in_f64() -> !f32_4 {
  %r = thunder.aten.arange.start_step(0.5, 2.5, 0.5) : () -> !f32_4
  return %r : !f32_4
}

// CHECK-LABEL: @eye_compares_rows_with_columns(
// CHECK: prims.eq
// CHECK-NEXT: prims.convert_element_type
func.func @eye_compares_rows_with_columns() -> !f32_4x8 {
  %r = thunder.aten.eye.m(4, 8) : () -> !f32_4x8
  return %r : !f32_4x8
}
