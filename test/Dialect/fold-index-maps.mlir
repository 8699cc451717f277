// RUN: thunder-opt %s --canonicalize | FileCheck %s

!f32_0 = !thunder.tensor<[0], f32>
!f32_16 = !thunder.tensor<[16], f32>
!f32_2x16 = !thunder.tensor<[2, 16], f32>
!f32_2x2 = !thunder.tensor<[2, 2], f32>
!f32_2x4x8 = !thunder.tensor<[2, 4, 8], f32>
!f32_32 = !thunder.tensor<[32], f32>
!f32_4 = !thunder.tensor<[4], f32>
!f32_4x2x8 = !thunder.tensor<[4, 2, 8], f32>
!f32_4x4 = !thunder.tensor<[4, 4], f32>
!f32_4x8 = !thunder.tensor<[4, 8], f32>
!f32_4x8_expanded = !thunder.tensor<[4, 8], f32, strides [0, 1]>
!f32_4x8x2 = !thunder.tensor<[4, 8, 2], f32>
!f32_8 = !thunder.tensor<[8], f32>
!f32_8x4 = !thunder.tensor<[8, 4], f32>

// Most cases pass their value through `abs`, because a returned tensor has to keep its own storage.

// CHECK-LABEL: @identity_views_go(
// CHECK-NEXT: prims.abs %arg0
func.func @identity_views_go(%x: !f32_4x4) -> !f32_4x4 {
  %0 = thunder.prims.reshape %x : !f32_4x4 -> !f32_4x4
  %1 = thunder.prims.broadcast_in_dim %0, [0, 1] : !f32_4x4 -> !f32_4x4
  %2 = thunder.prims.transpose %1, [0, 1] : !f32_4x4 -> !f32_4x4
  %r = thunder.prims.slice %2 starts [0, 0] steps [1, 1] : !f32_4x4 -> !f32_4x4
  %used = thunder.prims.abs %r : !f32_4x4
  return %used : !f32_4x4
}

// CHECK-LABEL: @square_transpose_stays(
// CHECK-NEXT: prims.transpose
func.func @square_transpose_stays(%x: !f32_4x4) -> !f32_4x4 {
  %r = thunder.prims.transpose %x, [1, 0] : !f32_4x4 -> !f32_4x4
  %used = thunder.prims.abs %r : !f32_4x4
  return %used : !f32_4x4
}

// CHECK-LABEL: @shorter_slice_stays(
// CHECK-NEXT: prims.slice
func.func @shorter_slice_stays(%x: !f32_8) -> !f32_4 {
  %r = thunder.prims.slice %x starts [0] steps [1] : !f32_8 -> !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @reshapes_compose(
// CHECK-NEXT: prims.reshape %arg0 {{.*}} -> !thunder.tensor<[2, 16], f32>
func.func @reshapes_compose(%x: !f32_4x8) -> !f32_2x16 {
  %0 = thunder.prims.reshape %x : !f32_4x8 -> !f32_32
  %r = thunder.prims.reshape %0 : !f32_32 -> !f32_2x16
  %used = thunder.prims.abs %r : !f32_2x16
  return %used : !f32_2x16
}

// CHECK-LABEL: @broadcasts_compose(
// CHECK-NEXT: prims.broadcast_in_dim %arg0, [1] {{.*}} -> !thunder.tensor<[2, 4, 8], f32>
func.func @broadcasts_compose(%x: !f32_4) -> !f32_2x4x8 {
  %0 = thunder.prims.broadcast_in_dim %x, [0] : !f32_4 -> !f32_4x8
  %r = thunder.prims.broadcast_in_dim %0, [1, 2] : !f32_4x8 -> !f32_2x4x8
  %used = thunder.prims.abs %r : !f32_2x4x8
  return %used : !f32_2x4x8
}

// CHECK-LABEL: @transposes_compose(
// CHECK-NEXT: prims.transpose %arg0, [1, 2, 0]
func.func @transposes_compose(%x: !f32_2x4x8) -> !f32_4x8x2 {
  %0 = thunder.prims.transpose %x, [1, 0, 2] : !f32_2x4x8 -> !f32_4x2x8
  %r = thunder.prims.transpose %0, [0, 2, 1] : !f32_4x2x8 -> !f32_4x8x2
  %used = thunder.prims.abs %r : !f32_4x8x2
  return %used : !f32_4x8x2
}

// CHECK-LABEL: @slices_compose(
// CHECK-NEXT: prims.slice %arg0 starts [5] steps [6]
func.func @slices_compose(%x: !f32_32) -> !f32_4 {
  %0 = thunder.prims.slice %x starts [1] steps [2] : !f32_32 -> !f32_16
  %r = thunder.prims.slice %0 starts [2] steps [3] : !f32_16 -> !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @views_of_two_kinds_stay(
// CHECK-NEXT: prims.transpose
// CHECK-NEXT: prims.reshape
func.func @views_of_two_kinds_stay(%x: !f32_4x8) -> !f32_32 {
  %0 = thunder.prims.transpose %x, [1, 0] : !f32_4x8 -> !f32_8x4
  %r = thunder.prims.reshape %0 : !f32_8x4 -> !f32_32
  %used = thunder.prims.abs %r : !f32_32
  return %used : !f32_32
}

// CHECK-LABEL: @view_of_full_is_full(
// CHECK-NEXT: prims.full 2.0 : !thunder.tensor<[4, 8], f32>
// CHECK-NEXT: prims.abs
func.func @view_of_full_is_full() -> !f32_4x8 {
  %0 = thunder.prims.full 2.0 : !f32_8
  %r = thunder.prims.broadcast_in_dim %0, [1] : !f32_8 -> !f32_4x8
  %used = thunder.prims.abs %r : !f32_4x8
  return %used : !f32_4x8
}

// CHECK-LABEL: @strided_view_of_full_stays(
// CHECK: prims.broadcast_in_dim
func.func @strided_view_of_full_stays() -> !f32_4x8_expanded {
  %0 = thunder.prims.full 2.0 : !f32_8
  %r = thunder.prims.broadcast_in_dim %0, [1] : !f32_8 -> !f32_4x8_expanded
  %used = thunder.prims.abs %r : !f32_4x8_expanded
  return %used : !f32_4x8_expanded
}

// CHECK-LABEL: @cat_with_an_empty_tensor_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @cat_with_an_empty_tensor_goes(%x: !f32_4, %y: !f32_0) -> !f32_4 {
  %r = thunder.prims.cat %y, %x dim 0 : (!f32_0, !f32_4) -> !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @cat_of_only_empty_tensors_stays(
// CHECK-NEXT: prims.cat %arg0, %arg0
func.func @cat_of_only_empty_tensors_stays(%x: !f32_0) -> !f32_0 {
  %r = thunder.prims.cat %x, %x dim 0 : (!f32_0, !f32_0) -> !f32_0
  %used = thunder.prims.abs %r : !f32_0
  return %used : !f32_0
}

// CHECK-LABEL: @returned_identity_view_stays(
// CHECK-NEXT: prims.reshape
func.func @returned_identity_view_stays(%x: !f32_4) -> !f32_4 {
  %r = thunder.prims.reshape %x : !f32_4 -> !f32_4
  return %r : !f32_4
}

// CHECK-LABEL: @returned_view_of_full_stays(
// CHECK: prims.reshape
func.func @returned_view_of_full_stays() -> !f32_2x2 {
  %0 = thunder.prims.full 2.0 : !f32_4
  %r = thunder.prims.reshape %0 : !f32_4 -> !f32_2x2
  return %r : !f32_2x2
}
