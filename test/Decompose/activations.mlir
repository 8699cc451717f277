// RUN: thunder-opt %s --thunder-decompose | FileCheck %s --implicit-check-not=thunder.aten

!bool_4 = !thunder.tensor<[4], bool>
!bool_8x4_t = !thunder.tensor<[8, 4], bool, strides [1, 8]>
!f16_4 = !thunder.tensor<[4], f16>
!f32_4 = !thunder.tensor<[4], f32>
!f32_8x4_t = !thunder.tensor<[8, 4], f32, strides [1, 8]>

// CHECK-LABEL: @relu_keeps_nan_and_negative_zero(
// CHECK-NEXT: %[[ZERO:.*]] = thunder.prims.full 0.0
// CHECK-NEXT: prims.maximum %arg0, %[[ZERO]]
func.func @relu_keeps_nan_and_negative_zero(%x: !f32_4) -> !f32_4 {
  %r = thunder.aten.relu(%x) : (!f32_4) -> !f32_4
  return %r : !f32_4
}

// CHECK-LABEL: @gelu_is_exact_by_default(
// CHECK: prims.erf
func.func @gelu_is_exact_by_default(%x: !f32_4) -> !f32_4 {
  %r = thunder.aten.gelu(%x) : (!f32_4) -> !f32_4
  return %r : !f32_4
}

// CHECK-LABEL: @tanh_gelu_is_one_exp_and_one_division(
// CHECK-NOT: prims.{{tanh|div}}
// CHECK: prims.exp
// CHECK-NOT: prims.exp
// CHECK: prims.div %arg0
// CHECK-NEXT: return
func.func @tanh_gelu_is_one_exp_and_one_division(%x: !f32_4) -> !f32_4 {
  %r = thunder.aten.gelu(%x, approximate = "tanh") : (!f32_4) -> !f32_4
  return %r : !f32_4
}

// CHECK-LABEL: @half_silu_rounds_once(
// CHECK-NEXT: prims.convert_element_type %arg0
// CHECK-NOT: prims.convert_element_type
// CHECK: prims.div
// CHECK-NEXT: prims.convert_element_type
func.func @half_silu_rounds_once(%x: !f16_4) -> !f16_4 {
  %r = thunder.aten.silu(%x) : (!f16_4) -> !f16_4
  return %r : !f16_4
}

// CHECK-LABEL: @dropout_draws_into_eager_layout(
// CHECK-NEXT: %[[EMPTY:.*]] = thunder.call "aten::empty_strided"([8, 4], [1, 8], dtype = dtype<bool>
// CHECK-NEXT: %[[MASK:.*]] = thunder.call "thunder_rng::bernoulli_"(%[[EMPTY]], 0.5) random aliases
// CHECK: %[[OUTPUT:.*]] = thunder.prims.mul %arg0
// CHECK-NEXT: return %[[OUTPUT]], %[[MASK]]
func.func @dropout_draws_into_eager_layout(%x: !f32_8x4_t) -> (!f32_8x4_t, !bool_8x4_t) {
  %r:2 = thunder.aten.native_dropout(%x, 0.5, true) random
      : (!f32_8x4_t) -> (!f32_8x4_t, !bool_8x4_t)
  return %r#0, %r#1 : !f32_8x4_t, !bool_8x4_t
}

// CHECK-LABEL: @certain_dropout_draws_nothing(
// CHECK-NOT: thunder.call
// CHECK: prims.mul %arg0
// CHECK-NOT: thunder.call
// CHECK: return
func.func @certain_dropout_draws_nothing(%x: !f32_4) -> (!f32_4, !bool_4) {
  %r:2 = thunder.aten.native_dropout(%x, 1.0, true) random : (!f32_4) -> (!f32_4, !bool_4)
  return %r#0, %r#1 : !f32_4, !bool_4
}
