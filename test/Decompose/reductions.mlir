// RUN: thunder-opt %s --thunder-decompose | FileCheck %s --implicit-check-not=thunder.aten

!bf16 = !thunder.tensor<[], bf16>
!bf16_4x8 = !thunder.tensor<[4, 8], bf16>
!bool_4 = !thunder.tensor<[4], bool>
!f32 = !thunder.tensor<[], f32>
!f32_4 = !thunder.tensor<[4], f32>
!f32_4x1 = !thunder.tensor<[4, 1], f32>
!f32_4x8 = !thunder.tensor<[4, 8], f32>
!f32_8 = !thunder.tensor<[8], f32>
!f32_s0x8 = !thunder.tensor<[s0, 8], f32>
!i64_4 = !thunder.tensor<[4], i64>
!i64_8 = !thunder.tensor<[8], i64>
!u8_4x8 = !thunder.tensor<[4, 8], u8>

// CHECK-LABEL: @kept_dims_end_in_a_fresh_tensor(
// CHECK-NEXT: prims.sum %arg0, [1]
// CHECK-NEXT: prims.broadcast_in_dim %{{.*}}, [0]
// CHECK-NEXT: prims.clone
func.func @kept_dims_end_in_a_fresh_tensor(%x: !f32_4x8) -> !f32_4x1 {
  %r = thunder.aten.sum.dim_IntList(%x, [-1], true) : (!f32_4x8) -> !f32_4x1
  return %r : !f32_4x1
}

// CHECK-LABEL: @empty_list_means_all_dims(
// CHECK-NEXT: prims.amax %arg0, [0, 1]
func.func @empty_list_means_all_dims(%x: !f32_4x8) -> !f32 {
  %r = thunder.aten.amax(%x) : (!f32_4x8) -> !f32
  return %r : !f32
}

// CHECK-LABEL: @empty_list_means_no_dims_to_any(
// CHECK-NEXT: prims.clone %arg0
func.func @empty_list_means_no_dims_to_any(%x: !bool_4) -> !bool_4 {
  %r = thunder.aten.any.dims(%x, []) : (!bool_4) -> !bool_4
  return %r : !bool_4
}

// CHECK-LABEL: @halves_accumulate_in_f32(
// CHECK: prims.sum {{.*}} -> !thunder.tensor<[], f32>
func.func @halves_accumulate_in_f32(%x: !bf16_4x8) -> !bf16 {
  %r = thunder.aten.sum(%x) : (!bf16_4x8) -> !bf16
  return %r : !bf16
}

// CHECK-LABEL: @integers_accumulate_in_i64(
// CHECK: prims.prod {{.*}} -> !thunder.tensor<[8], i64>
func.func @integers_accumulate_in_i64(%x: !u8_4x8) -> !i64_8 {
  %r = thunder.aten.prod.dim_int(%x, 0) : (!u8_4x8) -> !i64_8
  return %r : !i64_8
}

// CHECK-LABEL: @mean_divides_by_a_dynamic_count(
// CHECK: prims.full size<8*s0>
// CHECK-NEXT: prims.div
func.func @mean_divides_by_a_dynamic_count(%x: !f32_s0x8) -> !f32 {
  %r = thunder.aten.mean(%x) : (!f32_s0x8) -> !f32
  return %r : !f32
}

// CHECK-LABEL: @max_gives_values_and_positions(
// CHECK-NEXT: prims.amax %arg0, [1]
// CHECK-NEXT: prims.argmax %arg0, [1]
func.func @max_gives_values_and_positions(%x: !f32_4x8) -> (!f32_4, !i64_4) {
  %r:2 = thunder.aten.max.dim(%x, 1) : (!f32_4x8) -> (!f32_4, !i64_4)
  return %r#0, %r#1 : !f32_4, !i64_4
}

// CHECK-LABEL: @variance_takes_two_passes(
// CHECK: prims.sum %arg0, [0]
// CHECK: %[[CENTERED:.*]] = thunder.prims.sub %arg0
// CHECK-NEXT: prims.mul %[[CENTERED]], %[[CENTERED]]
// CHECK-NEXT: prims.sum %{{.*}}, [0]
// CHECK-NEXT: prims.full 3
func.func @variance_takes_two_passes(%x: !f32_4x8) -> !f32_8 {
  %r = thunder.aten.var.correction(%x, [0]) : (!f32_4x8) -> !f32_8
  return %r : !f32_8
}

// CHECK-LABEL: @infinity_norm_is_a_maximum(
// CHECK-NEXT: prims.abs
// CHECK-NEXT: prims.amax
func.func @infinity_norm_is_a_maximum(%x: !f32_8) -> !f32 {
  %r = thunder.aten.linalg_vector_norm(%x, inf) : (!f32_8) -> !f32
  return %r : !f32
}
