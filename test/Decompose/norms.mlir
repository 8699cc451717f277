// RUN: thunder-opt %s --thunder-decompose | FileCheck %s --implicit-check-not=thunder.aten

!f32_0 = !thunder.tensor<[0], f32>
!f32_2x1x1 = !thunder.tensor<[2, 1, 1], f32>
!f32_2x3 = !thunder.tensor<[2, 3], f32>
!f32_2x4x8 = !thunder.tensor<[2, 4, 8], f32>
!f32_2x6x5 = !thunder.tensor<[2, 6, 5], f32>
!f32_4x1 = !thunder.tensor<[4, 1], f32>
!f32_4x8 = !thunder.tensor<[4, 8], f32>
!f32_8 = !thunder.tensor<[8], f32>

// CHECK-LABEL: @softmax_divides_once_per_row(
// CHECK: prims.amax %arg0, [1]
// CHECK: prims.exp
// CHECK: prims.div {{.*}} : !thunder.tensor<[4], f32>
// CHECK-NEXT: prims.broadcast_in_dim
// CHECK-NEXT: prims.mul
func.func @softmax_divides_once_per_row(%x: !f32_4x8) -> !f32_4x8 {
  %r = thunder.aten._softmax(%x, -1, false) : (!f32_4x8) -> !f32_4x8
  return %r : !f32_4x8
}

// CHECK-LABEL: @safe_softmax_tests_only_the_maximum(
// CHECK: %[[MAX:.*]] = thunder.prims.amax
// CHECK-NEXT: prims.full -inf
// CHECK-NEXT: prims.eq %[[MAX]]
func.func @safe_softmax_tests_only_the_maximum(%x: !f32_4x8) -> !f32_4x8 {
  %r = thunder.aten._safe_softmax(%x, 1) : (!f32_4x8) -> !f32_4x8
  return %r : !f32_4x8
}

// CHECK-LABEL: @layer_norm_reduces_in_place(
// CHECK-NOT: prims.reshape
// CHECK-COUNT-2: prims.sum %{{.*}}, [1, 2]
// CHECK: prims.rsqrt {{.*}} : !thunder.tensor<[2], f32>
// CHECK: prims.fma
func.func @layer_norm_reduces_in_place(
    %x: !f32_2x4x8, %w: !f32_4x8) -> (!f32_2x4x8, !f32_2x1x1, !f32_2x1x1) {
  %r:3 = thunder.aten.native_layer_norm(%x, [4, 8], %w, %w, 1.0e-5)
      : (!f32_2x4x8, !f32_4x8, !f32_4x8) -> (!f32_2x4x8, !f32_2x1x1, !f32_2x1x1)
  return %r#0, %r#1, %r#2 : !f32_2x4x8, !f32_2x1x1, !f32_2x1x1
}

// CHECK-LABEL: @masked_gradients_are_not_computed(
// CHECK-NEXT: prims.sum %arg0, [0]
// CHECK-NEXT: return
func.func @masked_gradients_are_not_computed(
    %g: !f32_4x8, %x: !f32_4x8, %s: !f32_4x1, %w: !f32_8) -> !f32_8 {
  %r:3 = thunder.aten.native_layer_norm_backward(%g, %x, [8], %s, %s, %w, %w, [false, false, true])
      : (!f32_4x8, !f32_4x8, !f32_4x1, !f32_4x1, !f32_8, !f32_8) -> (none, none, !f32_8)
  return %r#2 : !f32_8
}

// CHECK-LABEL: @rms_norm_does_not_center(
// CHECK-NEXT: prims.mul %arg0, %arg0
// CHECK: prims.full 1.1920928955078125e-07
// CHECK: prims.rsqrt
func.func @rms_norm_does_not_center(%x: !f32_4x8) -> (!f32_4x8, !f32_4x1) {
  %r:2 = thunder.aten._fused_rms_norm(%x, [8], none, none) : (!f32_4x8) -> (!f32_4x8, !f32_4x1)
  return %r#0, %r#1 : !f32_4x8, !f32_4x1
}

// CHECK-LABEL: @group_norm_splits_the_channels(
// CHECK-NEXT: prims.reshape %arg0 {{.*}} -> !thunder.tensor<[2, 3, 2, 5], f32>
// CHECK-COUNT-2: prims.sum %{{.*}}, [2, 3]
func.func @group_norm_splits_the_channels(%x: !f32_2x6x5) -> (!f32_2x6x5, !f32_2x3, !f32_2x3) {
  %r:3 = thunder.aten.native_group_norm(%x, none, none, 2, 6, 5, 3, 1.0e-5)
      : (!f32_2x6x5) -> (!f32_2x6x5, !f32_2x3, !f32_2x3)
  return %r#0, %r#1, %r#2 : !f32_2x6x5, !f32_2x3, !f32_2x3
}

// CHECK-LABEL: @inference_batch_norm_has_no_reduction(
// CHECK-NOT: prims.sum
// CHECK: prims.rsqrt {{.*}} : !thunder.tensor<[8], f32>
// CHECK-NOT: prims.sum
// CHECK: prims.fma
func.func @inference_batch_norm_has_no_reduction(
    %x: !f32_4x8, %s: !f32_8) -> (!f32_4x8, !f32_0, !f32_0) {
  %r:3 = thunder.aten._native_batch_norm_legit_no_training(%x, %s, %s, %s, %s, 0.1, 1.0e-5)
      : (!f32_4x8, !f32_8, !f32_8, !f32_8, !f32_8) -> (!f32_4x8, !f32_0, !f32_0)
  return %r#0, %r#1, %r#2 : !f32_4x8, !f32_0, !f32_0
}
