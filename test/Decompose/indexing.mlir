// RUN: thunder-opt %s --thunder-decompose | FileCheck %s --implicit-check-not=thunder.aten

!f32_16x8 = !thunder.tensor<[16, 8], f32>
!f32_2x3 = !thunder.tensor<[2, 3], f32>
!f32_2x4x8 = !thunder.tensor<[2, 4, 8], f32>
!f32_3x4 = !thunder.tensor<[3, 4], f32>
!f32_4x8 = !thunder.tensor<[4, 8], f32>
!i32_3 = !thunder.tensor<[3], i32>
!i64_2x3 = !thunder.tensor<[2, 3], i64>
!i64_2x4 = !thunder.tensor<[2, 4], i64>
!i64_3 = !thunder.tensor<[3], i64>

// CHECK-LABEL: @embedding_carries_the_last_dim(
// CHECK-NEXT: prims.broadcast_in_dim %arg1, [0, 1]
// CHECK-NEXT: prims.index %arg0[%{{.*}}] dims [-1, 2] check select
func.func @embedding_carries_the_last_dim(%table: !f32_16x8, %ids: !i64_2x4) -> !f32_2x4x8 {
  %r = thunder.aten.embedding(%table, %ids) : (!f32_16x8, !i64_2x4) -> !f32_2x4x8
  return %r : !f32_2x4x8
}

// CHECK-LABEL: @adjacent_indices_stay_in_place(
// CHECK: prims.index {{.*}} dims [0, -1, -1] check index
func.func @adjacent_indices_stay_in_place(%x: !f32_2x4x8, %i: !i64_3) -> !f32_2x3 {
  %r = thunder.aten.index.Tensor(%x, [none, %i, %i]) : (!f32_2x4x8, !i64_3, !i64_3) -> !f32_2x3
  return %r : !f32_2x3
}

// CHECK-LABEL: @separated_indices_come_first(
// CHECK: prims.convert_element_type %arg1
// CHECK: prims.index {{.*}} dims [-1, 1, -1] check index
func.func @separated_indices_come_first(%x: !f32_2x4x8, %i: !i32_3) -> !f32_3x4 {
  %r = thunder.aten.index.Tensor(%x, [%i, none, %i]) : (!f32_2x4x8, !i32_3, !i32_3) -> !f32_3x4
  return %r : !f32_3x4
}

// CHECK-LABEL: @gather_reads_the_front_of_other_dims(
// CHECK-NEXT: prims.slice %arg0 {{.*}} -> !thunder.tensor<[2, 8], f32>
// CHECK-NEXT: prims.index {{.*}} dims [0, -1] check gather
func.func @gather_reads_the_front_of_other_dims(%x: !f32_4x8, %i: !i64_2x3) -> !f32_2x3 {
  %r = thunder.aten.gather(%x, 1, %i) : (!f32_4x8, !i64_2x3) -> !f32_2x3
  return %r : !f32_2x3
}
