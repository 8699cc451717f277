// RUN: thunder-opt %s --thunder-plan-buffers | FileCheck %s
// Planning again changes nothing.
// RUN: thunder-opt %s --thunder-plan-buffers --thunder-plan-buffers | FileCheck %s

!x = !thunder.tensor<[2, 2], f32>
!flat = !thunder.tensor<[4], f32>
!half = !thunder.tensor<[2], f32>

// CHECK-LABEL: @values_die_after_their_last_use
// CHECK-NEXT: thunder.free %arg1 :
// CHECK-NEXT: %[[A:.*]] = thunder.call "aten::neg"
// CHECK-NEXT: %[[B:.*]] = thunder.call "aten::mm"
// CHECK-NEXT: thunder.free %arg0, %[[A]] :
// CHECK-NEXT: return %[[B]]
func.func @values_die_after_their_last_use(%x: !x, %unused: !x) -> !x {
  %a = thunder.call "aten::neg"(%x) : (!x) -> !x
  %b = thunder.call "aten::mm"(%a, %x) : (!x, !x) -> !x
  return %b : !x
}

// CHECK-LABEL: @an_unused_result_dies_at_once
// CHECK-NEXT: %[[PAIR:.*]]:2 = thunder.call
// CHECK-NEXT: thunder.free %[[PAIR]]#1 :
// CHECK-NEXT: return
func.func @an_unused_result_dies_at_once(%x: !x) -> (!x, !half) {
  %pair:2 = thunder.call "aten::unbind.int"(%x) aliases : (!x) -> (!half, !half)
  return %x, %pair#0 : !x, !half
}

// CHECK-LABEL: @a_base_lives_to_the_end_of_a_chain_of_views
// CHECK-NEXT: thunder.prims.reshape
// CHECK-NEXT: thunder.prims.slice
// CHECK-NEXT: thunder.free %arg0 :
// CHECK-NEXT: return
func.func @a_base_lives_to_the_end_of_a_chain_of_views(%x: !x) -> !half {
  %flat = thunder.prims.reshape %x : !x -> !flat
  %half = thunder.prims.slice %flat starts [2] steps [1] : !flat -> !half
  return %half : !half
}

// CHECK-LABEL: @a_view_that_feeds_a_call_and_a_view_outlives_both
// CHECK-NEXT: %[[FLAT:.*]] = thunder.prims.reshape
// CHECK-NEXT: thunder.call
// CHECK-NEXT: thunder.prims.slice
// CHECK-NEXT: thunder.free %arg0, %[[FLAT]] :
func.func @a_view_that_feeds_a_call_and_a_view_outlives_both(%x: !x) -> (!flat, !half) {
  %flat = thunder.prims.reshape %x : !x -> !flat
  %negated = thunder.call "aten::neg"(%flat) : (!flat) -> !flat
  %half = thunder.prims.slice %flat starts [2] steps [1] : !flat -> !half
  return %negated, %half : !flat, !half
}

// CHECK-LABEL: @a_private_function_is_left_alone
// CHECK-NEXT: return
func.func private @a_private_function_is_left_alone(%x: !x) {
  return
}
