// RUN: thunder-opt %s | thunder-opt | FileCheck %s
// RUN: thunder-opt %s --mlir-print-op-generic | thunder-opt | FileCheck %s

!bool_8x4 = !thunder.tensor<[8, 4], bool>
!f32 = !thunder.tensor<[], f32>
!f32_2x4x8 = !thunder.tensor<[2, 4, 8], f32>
!f32_32 = !thunder.tensor<[32], f32>
!f32_4 = !thunder.tensor<[4], f32>
!f32_4x3_stepped = !thunder.tensor<[4, 3], f32, strides [8, 2]>
!f32_4x8 = !thunder.tensor<[4, 8], f32>
!f32_8 = !thunder.tensor<[8], f32>
!f32_8x4 = !thunder.tensor<[8, 4], f32>
!f32_8x4_t = !thunder.tensor<[8, 4], f32, strides [1, 8]>
!i64 = !thunder.tensor<[], i64>
!i64_4 = !thunder.tensor<[4], i64>
!i64_8 = !thunder.tensor<[8], i64>

// CHECK-LABEL: @elementwise_of_one_type(
// CHECK-NEXT: thunder.prims.exp %arg0 : !thunder.tensor<[4], f32>
// CHECK-NEXT: thunder.prims.fma %arg0, %arg0, %0 : !thunder.tensor<[4], f32>
func.func @elementwise_of_one_type(%x: !f32_4) {
  %0 = thunder.prims.exp %x : !f32_4
  %1 = thunder.prims.fma %x, %x, %0 : !f32_4
  return
}

// CHECK-LABEL: @elementwise_of_several_types(
// CHECK-NEXT: thunder.prims.lt %arg0, %arg1 : ({{.*}} strides [1, 8]>) -> !thunder.tensor<[8, 4], bool>
// CHECK-NEXT: thunder.prims.where %0, %arg0, %arg0 : (
func.func @elementwise_of_several_types(%x: !f32_8x4, %y: !f32_8x4_t) {
  %0 = thunder.prims.lt %x, %y : (!f32_8x4, !f32_8x4_t) -> !bool_8x4
  %1 = thunder.prims.where %0, %x, %x : (!bool_8x4, !f32_8x4, !f32_8x4) -> !f32_8x4
  return
}

// CHECK-LABEL: @factories(
// CHECK-NEXT: thunder.prims.full -inf : !thunder.tensor<[4], f32>
// CHECK-NEXT: thunder.prims.full size<s0> : !thunder.tensor<[], i64>
// CHECK-NEXT: thunder.prims.iota start <s0> step <-2>
func.func @factories() {
  %0 = thunder.prims.full -inf : !f32_4
  %1 = thunder.prims.full size<s0> : !i64
  %2 = thunder.prims.iota start <s0> step <-2> : !i64_4
  return
}

// CHECK-LABEL: @views(
// CHECK-NEXT: thunder.prims.broadcast_in_dim %arg0, [1, 2] :
// CHECK-NEXT: thunder.prims.reshape %arg0 :
// CHECK-NEXT: thunder.prims.transpose %arg0, [1, 0] :
// CHECK-NEXT: thunder.prims.slice %arg0 starts [0, s0] steps [1, 2] :
func.func @views(%x: !f32_4x8) {
  %0 = thunder.prims.broadcast_in_dim %x, [1, 2] : !f32_4x8 -> !f32_2x4x8
  %1 = thunder.prims.reshape %x : !f32_4x8 -> !f32_32
  %2 = thunder.prims.transpose %x, [1, 0] : !f32_4x8 -> !f32_8x4_t
  %3 = thunder.prims.slice %x starts [0, s0] steps [1, 2] : !f32_4x8 -> !f32_4x3_stepped
  return
}

// CHECK-LABEL: @index_maps(
// CHECK-NEXT: thunder.prims.flip %arg0, [0] :
// CHECK-NEXT: thunder.prims.pad %arg0, %arg1 low [-1] interior [1] :
// CHECK-NEXT: thunder.prims.update_slice %1, %arg0 starts [1] steps [2] :
// CHECK-NEXT: thunder.prims.cat %arg0, %0 dim 0 :
// CHECK-NEXT: thunder.prims.index %arg0[%arg2] dims [-1] check gather :
func.func @index_maps(%x: !f32_4, %value: !f32, %i: !i64_8) {
  %0 = thunder.prims.flip %x, [0] : !f32_4 -> !f32_4
  %1 = thunder.prims.pad %x, %value low [-1] interior [1] : (!f32_4, !f32) -> !f32_8
  %2 = thunder.prims.update_slice %1, %x starts [1] steps [2] : (!f32_8, !f32_4) -> !f32_8
  %3 = thunder.prims.cat %x, %0 dim 0 : (!f32_4, !f32_4) -> !f32_8
  %4 = thunder.prims.index %x[%i] dims [-1] check gather : (!f32_4, !i64_8) -> !f32_8
  return
}

// CHECK-LABEL: @reductions(
// CHECK-NEXT: thunder.prims.sum %arg0, [0, 1] :
// CHECK-NEXT: thunder.prims.argmax %arg0, [1] : {{.*}} -> !thunder.tensor<[4], i64>
func.func @reductions(%x: !f32_4x8) {
  %0 = thunder.prims.sum %x, [0, 1] : !f32_4x8 -> !f32
  %1 = thunder.prims.argmax %x, [1] : !f32_4x8 -> !i64_4
  return
}
