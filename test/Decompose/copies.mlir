// RUN: thunder-opt %s --thunder-decompose | FileCheck %s --implicit-check-not=thunder.aten

!bf16_4 = !thunder.tensor<[4], bf16>
!f32 = !thunder.tensor<[], f32>
!f32_0 = !thunder.tensor<[0], f32>
!f32_3 = !thunder.tensor<[3], f32>
!f32_3x8 = !thunder.tensor<[3, 8], f32>
!f32_4 = !thunder.tensor<[4], f32>
!f32_4x16 = !thunder.tensor<[4, 16], f32>
!f32_4x2 = !thunder.tensor<[4, 2], f32>
!f32_4x8 = !thunder.tensor<[4, 8], f32>
!f32_6x7 = !thunder.tensor<[6, 7], f32>
!f32_8 = !thunder.tensor<[8], f32>
!f32_8x4 = !thunder.tensor<[8, 4], f32>
!f32_8x4_t = !thunder.tensor<[8, 4], f32, strides [1, 8]>
!f64 = !thunder.tensor<[], f64>
!i64_4 = !thunder.tensor<[4], i64>
!i64_8 = !thunder.tensor<[8], i64>

// CHECK-LABEL: @clone_takes_the_result_strides(
// CHECK-NEXT: prims.clone %arg0 {{.*}} strides [1, 8]>
func.func @clone_takes_the_result_strides(%x: !f32_8x4) -> !f32_8x4_t {
  %r = thunder.aten.clone(%x) : (!f32_8x4) -> !f32_8x4_t
  return %r : !f32_8x4_t
}

// CHECK-LABEL: @conversion_needs_no_clone(
// CHECK-NEXT: prims.convert_element_type %arg0
// CHECK-NEXT: return
func.func @conversion_needs_no_clone(%x: !f32_4) -> !bf16_4 {
  %r = thunder.aten._to_copy(%x, dtype = dtype<bf16>) : (!f32_4) -> !bf16_4
  return %r : !bf16_4
}

// CHECK-LABEL: @prims_conversion_is_served_too(
// CHECK-NEXT: thunder.prims.convert_element_type %arg0
func.func @prims_conversion_is_served_too(%x: !f64) -> !f32 {
  %r = thunder.call "prims::convert_element_type"(%x, dtype<f32>) : (!f64) -> !f32
  return %r : !f32
}

// CHECK-LABEL: @copy_ends_in_a_fresh_tensor(
// CHECK-NEXT: prims.convert_element_type %arg1
// CHECK-NEXT: prims.broadcast_in_dim
// CHECK-NEXT: prims.clone
func.func @copy_ends_in_a_fresh_tensor(%x: !f32_4x8, %y: !i64_8) -> !f32_4x8 {
  %r = thunder.aten.copy(%x, %y) : (!f32_4x8, !i64_8) -> !f32_4x8
  return %r : !f32_4x8
}

// CHECK-LABEL: @cat_skips_a_rank_one_empty(
// CHECK-NEXT: prims.cat %arg1, %arg1 dim 1
func.func @cat_skips_a_rank_one_empty(%x: !f32_0, %y: !f32_4x8) -> !f32_4x16 {
  %r = thunder.aten.cat([%x, %y, %y], -1) : (!f32_0, !f32_4x8, !f32_4x8) -> !f32_4x16
  return %r : !f32_4x16
}

// CHECK-LABEL: @stack_promotes(
// CHECK: prims.convert_element_type %arg1
// CHECK-COUNT-2: prims.broadcast_in_dim
// CHECK: prims.cat {{.*}} dim 1
func.func @stack_promotes(%x: !f32_4, %y: !i64_4) -> !f32_4x2 {
  %r = thunder.aten.stack([%x, %y], 1) : (!f32_4, !i64_4) -> !f32_4x2
  return %r : !f32_4x2
}

// CHECK-LABEL: @roll_swaps_two_slices(
// CHECK-NEXT: %[[TAIL:.*]] = thunder.prims.slice %arg0 starts [3]
// CHECK-NEXT: %[[HEAD:.*]] = thunder.prims.slice %arg0 starts [0]
// CHECK-NEXT: prims.cat %[[TAIL]], %[[HEAD]]
func.func @roll_swaps_two_slices(%x: !f32_8) -> !f32_8 {
  %r = thunder.aten.roll(%x, [-3], [0]) : (!f32_8) -> !f32_8
  return %r : !f32_8
}

// CHECK-LABEL: @flip_sorts_its_dims(
// CHECK-NEXT: prims.flip %arg0, [0, 1]
func.func @flip_sorts_its_dims(%x: !f32_4x8) -> !f32_4x8 {
  %r = thunder.aten.flip(%x, [-1, 0]) : (!f32_4x8) -> !f32_4x8
  return %r : !f32_4x8
}

// CHECK-LABEL: @repeat_is_a_merged_broadcast(
// CHECK-NEXT: prims.broadcast_in_dim %arg0, [2] {{.*}} -> !thunder.tensor<[3, 2, 4], f32>
// CHECK-NEXT: prims.reshape
// CHECK-NEXT: prims.clone
func.func @repeat_is_a_merged_broadcast(%x: !f32_4) -> !f32_3x8 {
  %r = thunder.aten.repeat(%x, [3, 2]) : (!f32_4) -> !f32_3x8
  return %r : !f32_3x8
}

// CHECK-LABEL: @padding_starts_at_the_last_dim(
// CHECK: prims.full 1.5
// CHECK-NEXT: prims.pad {{.*}} low [2, -1] interior [0, 0]
func.func @padding_starts_at_the_last_dim(%x: !f32_4x8) -> !f32_6x7 {
  %r = thunder.aten.constant_pad_nd(%x, [-1, 0, 2, 0], 1.5) : (!f32_4x8) -> !f32_6x7
  return %r : !f32_6x7
}

// CHECK-LABEL: @slice_backward_spreads_by_the_step(
// CHECK: prims.pad {{.*}} low [1] interior [2]
func.func @slice_backward_spreads_by_the_step(%g: !f32_3) -> !f32_8 {
  %r = thunder.aten.slice_backward(%g, [8], 0, 1, 8, 3) : (!f32_3) -> !f32_8
  return %r : !f32_8
}

// CHECK-LABEL: @select_scatter_updates_a_slice(
// CHECK: prims.update_slice %arg0, {{.*}} starts [0, 6] steps [1, 1]
func.func @select_scatter_updates_a_slice(%x: !f32_4x8, %y: !f32_4) -> !f32_4x8 {
  %r = thunder.aten.select_scatter(%x, %y, 1, -2) : (!f32_4x8, !f32_4) -> !f32_4x8
  return %r : !f32_4x8
}

// CHECK-LABEL: @tril_compares_positions(
// CHECK: prims.full -1
// CHECK-NEXT: %[[KEEP:.*]] = thunder.prims.le
// CHECK: prims.where %[[KEEP]], %arg0
func.func @tril_compares_positions(%x: !f32_4x8) -> !f32_4x8 {
  %r = thunder.aten.tril(%x, -1) : (!f32_4x8) -> !f32_4x8
  return %r : !f32_4x8
}
