// RUN: thunder-opt %s --canonicalize | FileCheck %s

!bool_4 = !thunder.tensor<[4], bool>
!f16_4 = !thunder.tensor<[4], f16>
!f32_2x2 = !thunder.tensor<[2, 2], f32>
!f32_4 = !thunder.tensor<[4], f32>
!f32_8x4 = !thunder.tensor<[8, 4], f32>
!f32_8x4_t = !thunder.tensor<[8, 4], f32, strides [1, 8]>
!i32_4 = !thunder.tensor<[4], i32>
!i64_4 = !thunder.tensor<[4], i64>

// Most cases pass their value through `abs`, because a returned tensor has to keep its own storage.

// CHECK-LABEL: @adding_negative_zero_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @adding_negative_zero_goes(%x: !f32_4) -> !f32_4 {
  %c = thunder.prims.full -0.0 : !f32_4
  %r = thunder.prims.add %c, %x : !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @adding_positive_zero_stays(
// CHECK: prims.add
func.func @adding_positive_zero_stays(%x: !f32_4) -> !f32_4 {
  %c = thunder.prims.full 0.0 : !f32_4
  %r = thunder.prims.add %x, %c : !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @adding_integer_zero_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @adding_integer_zero_goes(%x: !i64_4) -> !i64_4 {
  %c = thunder.prims.full 0 : !i64_4
  %r = thunder.prims.add %x, %c : !i64_4
  %used = thunder.prims.abs %r : !i64_4
  return %used : !i64_4
}

// CHECK-LABEL: @subtracting_zero_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @subtracting_zero_goes(%x: !f32_4) -> !f32_4 {
  %c = thunder.prims.full 0.0 : !f32_4
  %r = thunder.prims.sub %x, %c : !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @subtracting_from_zero_stays(
// CHECK: prims.sub
func.func @subtracting_from_zero_stays(%x: !f32_4) -> !f32_4 {
  %c = thunder.prims.full 0.0 : !f32_4
  %r = thunder.prims.sub %c, %x : !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @multiplying_by_one_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @multiplying_by_one_goes(%x: !f32_4) -> !f32_4 {
  %c = thunder.prims.full 1 : !f32_4
  %r = thunder.prims.mul %c, %x : !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @multiplying_by_zero_stays(
// CHECK: prims.mul
func.func @multiplying_by_zero_stays(%x: !f32_4) -> !f32_4 {
  %c = thunder.prims.full 0.0 : !f32_4
  %r = thunder.prims.mul %x, %c : !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @dividing_by_one_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @dividing_by_one_goes(%x: !f32_4) -> !f32_4 {
  %c = thunder.prims.full 1.0 : !f32_4
  %r = thunder.prims.div %x, %c : !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @dividing_one_stays(
// CHECK: prims.div
func.func @dividing_one_stays(%x: !f32_4) -> !f32_4 {
  %c = thunder.prims.full 1.0 : !f32_4
  %r = thunder.prims.div %c, %x : !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @double_negation_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @double_negation_goes(%x: !f32_4) -> !f32_4 {
  %0 = thunder.prims.neg %x : !f32_4
  %r = thunder.prims.neg %0 : !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @double_complement_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @double_complement_goes(%x: !i64_4) -> !i64_4 {
  %0 = thunder.prims.bitwise_not %x : !i64_4
  %r = thunder.prims.bitwise_not %0 : !i64_4
  %used = thunder.prims.abs %r : !i64_4
  return %used : !i64_4
}

// CHECK-LABEL: @negated_complement_stays(
// CHECK-NEXT: prims.bitwise_not
// CHECK-NEXT: prims.neg
func.func @negated_complement_stays(%x: !i64_4) -> !i64_4 {
  %0 = thunder.prims.bitwise_not %x : !i64_4
  %r = thunder.prims.neg %0 : !i64_4
  %used = thunder.prims.abs %r : !i64_4
  return %used : !i64_4
}

// CHECK-LABEL: @clone_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @clone_goes(%x: !f32_4) -> !f32_4 {
  %r = thunder.prims.clone %x : !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @clone_to_other_strides_stays(
// CHECK-NEXT: prims.clone
func.func @clone_to_other_strides_stays(%x: !f32_8x4_t) -> !f32_8x4 {
  %r = thunder.prims.clone %x : (!f32_8x4_t) -> !f32_8x4
  %used = thunder.prims.abs %r : !f32_8x4
  return %used : !f32_8x4
}

// CHECK-LABEL: @bitcast_to_the_same_dtype_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @bitcast_to_the_same_dtype_goes(%x: !f32_4) -> !f32_4 {
  %r = thunder.prims.bitcast %x : !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @bitcast_to_another_dtype_stays(
// CHECK-NEXT: prims.bitcast
func.func @bitcast_to_another_dtype_stays(%x: !f32_4) -> !i32_4 {
  %r = thunder.prims.bitcast %x : (!f32_4) -> !i32_4
  %used = thunder.prims.abs %r : !i32_4
  return %used : !i32_4
}

// CHECK-LABEL: @widening_round_trip_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @widening_round_trip_goes(%x: !f16_4) -> !f16_4 {
  %0 = thunder.prims.convert_element_type %x : (!f16_4) -> !f32_4
  %r = thunder.prims.convert_element_type %0 : (!f32_4) -> !f16_4
  %used = thunder.prims.abs %r : !f16_4
  return %used : !f16_4
}

// CHECK-LABEL: @narrowing_round_trip_stays(
// CHECK-COUNT-2: prims.convert_element_type
func.func @narrowing_round_trip_stays(%x: !f32_4) -> !f32_4 {
  %0 = thunder.prims.convert_element_type %x : (!f32_4) -> !f16_4
  %r = thunder.prims.convert_element_type %0 : (!f16_4) -> !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @where_between_equals_goes(
// CHECK-NEXT: prims.abs %arg0
func.func @where_between_equals_goes(%x: !f32_4, %p: !bool_4) -> !f32_4 {
  %r = thunder.prims.where %p, %x, %x : (!bool_4, !f32_4, !f32_4) -> !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @where_true_picks_the_first(
// CHECK-NEXT: prims.abs %arg0
func.func @where_true_picks_the_first(%x: !f32_4, %y: !f32_4) -> !f32_4 {
  %p = thunder.prims.full true : !bool_4
  %r = thunder.prims.where %p, %x, %y : (!bool_4, !f32_4, !f32_4) -> !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @where_false_picks_the_second(
// CHECK-NEXT: prims.abs %arg1
func.func @where_false_picks_the_second(%x: !f32_4, %y: !f32_4) -> !f32_4 {
  %p = thunder.prims.full false : !bool_4
  %r = thunder.prims.where %p, %x, %y : (!bool_4, !f32_4, !f32_4) -> !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @where_on_a_symbol_stays(
// CHECK: prims.where
func.func @where_on_a_symbol_stays(%x: !f32_4, %y: !f32_4) -> !f32_4 {
  %p = thunder.prims.full size<s0> : !bool_4
  %r = thunder.prims.where %p, %x, %y : (!bool_4, !f32_4, !f32_4) -> !f32_4
  %used = thunder.prims.abs %r : !f32_4
  return %used : !f32_4
}

// CHECK-LABEL: @returned_clone_stays(
// CHECK-NEXT: prims.clone
func.func @returned_clone_stays(%x: !f32_4) -> !f32_4 {
  %r = thunder.prims.clone %x : !f32_4
  return %r : !f32_4
}

// CHECK-LABEL: @clone_that_is_mutated_through_a_view_stays(
// CHECK-NEXT: prims.clone
func.func @clone_that_is_mutated_through_a_view_stays(%x: !f32_4) {
  %0 = thunder.prims.clone %x : !f32_4
  %1 = thunder.prims.reshape %0 : !f32_4 -> !f32_2x2
  %2 = thunder.call "aten::zero_"(%1) mutates aliases : (!f32_2x2) -> !f32_2x2
  return
}
