// RUN: thunder-opt %s --thunder-decompose | FileCheck %s --implicit-check-not=thunder.aten

!f32_2 = !thunder.tensor<[2], f32>
!f32_3 = !thunder.tensor<[3], f32>
!f32_4 = !thunder.tensor<[4], f32>
!f32_4_column = !thunder.tensor<[4], f32, strides [8]>
!f32_4x1x8 = !thunder.tensor<[4, 1, 8], f32>
!f32_4x2_rows = !thunder.tensor<[4, 2], f32, strides [8, 1]>
!f32_4x3_stepped = !thunder.tensor<[4, 3], f32, strides [8, 2]>
!f32_4x6_rows = !thunder.tensor<[4, 6], f32, strides [8, 1]>
!f32_4x8 = !thunder.tensor<[4, 8], f32>
!f32_4x8_expanded = !thunder.tensor<[4, 8], f32, strides [0, 1]>
!f32_8 = !thunder.tensor<[8], f32>
!f32_8x4_t = !thunder.tensor<[8, 4], f32, strides [1, 8]>
!f32_s0 = !thunder.tensor<[s0], f32>
!f32_s0x32 = !thunder.tensor<[s0, 32], f32>
!f32_s0x4x8 = !thunder.tensor<[s0, 4, 8], f32>
!i32_4 = !thunder.tensor<[4], i32>

// CHECK-LABEL: @detach_is_a_reshape_to_the_same_sizes(
// CHECK-NEXT: %[[VIEW:.*]] = thunder.prims.reshape %arg0
// CHECK-NEXT: return %[[VIEW]]
func.func @detach_is_a_reshape_to_the_same_sizes(%x: !f32_4x8) -> !f32_4x8 {
  %r = thunder.aten.detach(%x) aliases : (!f32_4x8) -> !f32_4x8
  return %r : !f32_4x8
}

// CHECK-LABEL: @view_takes_its_sizes_from_the_result(
// CHECK-NEXT: prims.reshape %arg0 {{.*}} -> !thunder.tensor<[s0, 32], f32>
func.func @view_takes_its_sizes_from_the_result(%x: !f32_s0x4x8) -> !f32_s0x32 {
  %r = thunder.aten.view(%x, [size<s0>, -1]) aliases : (!f32_s0x4x8) -> !f32_s0x32
  return %r : !f32_s0x32
}

// CHECK-LABEL: @transpose_keeps_eager_strides(
// CHECK-NEXT: prims.transpose %arg0, [1, 0] {{.*}} strides [1, 8]>
func.func @transpose_keeps_eager_strides(%x: !f32_4x8) -> !f32_8x4_t {
  %r = thunder.aten.transpose.int(%x, -1, 0) aliases : (!f32_4x8) -> !f32_8x4_t
  return %r : !f32_8x4_t
}

// CHECK-LABEL: @permute_wraps_negative_dims(
// CHECK-NEXT: prims.transpose %arg0, [1, 0]
func.func @permute_wraps_negative_dims(%x: !f32_4x8) -> !f32_8x4_t {
  %r = thunder.aten.permute(%x, [-1, -2]) aliases : (!f32_4x8) -> !f32_8x4_t
  return %r : !f32_8x4_t
}

// CHECK-LABEL: @expand_aligns_the_last_dims(
// CHECK-NEXT: prims.broadcast_in_dim %arg0, [1] {{.*}} strides [0, 1]>
func.func @expand_aligns_the_last_dims(%x: !f32_8) -> !f32_4x8_expanded {
  %r = thunder.aten.expand(%x, [4, -1]) aliases : (!f32_8) -> !f32_4x8_expanded
  return %r : !f32_4x8_expanded
}

// CHECK-LABEL: @unsqueeze_is_a_broadcast(
// CHECK-NEXT: prims.broadcast_in_dim %arg0, [0, 2]
func.func @unsqueeze_is_a_broadcast(%x: !f32_4x8) -> !f32_4x1x8 {
  %r = thunder.aten.unsqueeze(%x, -2) aliases : (!f32_4x8) -> !f32_4x1x8
  return %r : !f32_4x1x8
}

// CHECK-LABEL: @slice_counts_from_the_end(
// CHECK-NEXT: prims.slice %arg0 starts [0, 2] steps [1, 2]
func.func @slice_counts_from_the_end(%x: !f32_4x8) -> !f32_4x3_stepped {
  %r = thunder.aten.slice.Tensor(%x, 1, -6, 9223372036854775807, 2) aliases
      : (!f32_4x8) -> !f32_4x3_stepped
  return %r : !f32_4x3_stepped
}

// CHECK-LABEL: @slice_of_a_dynamic_tail(
// CHECK-NEXT: prims.slice %arg0 starts [s0 - 3]
func.func @slice_of_a_dynamic_tail(%x: !f32_s0) -> !f32_3 {
  %r = thunder.aten.slice.Tensor(%x, 0, -3) aliases : (!f32_s0) -> !f32_3
  return %r : !f32_3
}

// CHECK-LABEL: @slice_start_of_unknown_sign(
// CHECK-NEXT: prims.slice %arg0 starts [min(8, max(0, n0 + 8*min(1, max(0, -n0))))]
func.func @slice_start_of_unknown_sign(%x: !f32_8, %n: !thunder.int<n0>) -> !f32_2 {
  %r = thunder.aten.slice.Tensor(%x, start = %n, end = size<n0 + 2>) aliases
      : (!f32_8, !thunder.int<n0>) -> !f32_2
  return %r : !f32_2
}

// CHECK-LABEL: @select_stays_an_alias(
// CHECK-NEXT: prims.slice %arg0 starts [0, 7] {{.*}} -> !thunder.tensor<[4, 1], f32, strides [8, 1]>
// CHECK-NEXT: prims.reshape {{.*}} -> !thunder.tensor<[4], f32, strides [8]>
func.func @select_stays_an_alias(%x: !f32_4x8) -> !f32_4_column {
  %r = thunder.aten.select.int(%x, 1, -1) aliases : (!f32_4x8) -> !f32_4_column
  return %r : !f32_4_column
}

// CHECK-LABEL: @split_gives_a_shorter_last_piece(
// CHECK-NEXT: prims.slice %arg0 starts [0, 0]
// CHECK-NEXT: prims.slice %arg0 starts [0, 6]
func.func @split_gives_a_shorter_last_piece(%x: !f32_4x8) -> (!f32_4x6_rows, !f32_4x2_rows) {
  %r:2 = thunder.aten.split.Tensor(%x, 6, 1) aliases : (!f32_4x8) -> (!f32_4x6_rows, !f32_4x2_rows)
  return %r#0, %r#1 : !f32_4x6_rows, !f32_4x2_rows
}

// CHECK-LABEL: @view_as_dtype_is_a_bitcast(
// CHECK-NEXT: prims.bitcast %arg0
func.func @view_as_dtype_is_a_bitcast(%x: !f32_4) -> !i32_4 {
  %bits = thunder.aten.view.dtype(%x, dtype<i32>) aliases : (!f32_4) -> !i32_4
  %detached = thunder.aten.detach(%bits) aliases : (!i32_4) -> !i32_4
  %r = thunder.aten.bitwise_not(%detached) : (!i32_4) -> !i32_4
  return %r : !i32_4
}
