// RUN: thunder-opt %s --thunder-plan-buffers | FileCheck %s --implicit-check-not=thunder.overwrites \
// RUN:   --implicit-check-not=thunder.recycles --implicit-check-not=thunder.spare

!x = !thunder.tensor<[4], f32>
!square = !thunder.tensor<[2, 2], f32>
!long = !thunder.tensor<[s0], f32>

#phase = #thunder.phase<function = "f", tasks = 1, grain = 1, scratch = 0>
#in_place = #thunder.kernel<[#phase] symbols [] workspace 0 overwrites [0, 0]>
#apart = #thunder.kernel<[#phase] symbols [] workspace 0 overwrites []>

func.func private @in_place(%a: !x, %b: !x) -> !x
    attributes {thunder.executor = "cpu", thunder.kernel = #in_place} { return %a : !x }
func.func private @apart(%a: !x) -> !x
    attributes {thunder.executor = "cpu", thunder.kernel = #apart} { return %a : !x }
func.func private @long(%a: !long) -> !long
    attributes {thunder.executor = "cpu", thunder.kernel = #apart} { return %a : !long }

!gpu = !thunder.tensor<[4], f32, "cuda:0">
!other_gpu = !thunder.tensor<[4], f32, "cuda:1">
func.func private @gpu(%a: !gpu) -> !gpu
    attributes {thunder.executor = "nvvm", thunder.kernel = #apart} { return %a : !gpu }

// CHECK-LABEL: @a_spare_stays_on_its_device
// CHECK: %[[SAME:.*]] = thunder.call "aten::abs"
// CHECK: thunder.free %[[SAME]] {thunder.spare = 0 : i64}
// CHECK: thunder.launch {{.*}} {thunder.recycles = array<i64: 0>}
func.func @a_spare_stays_on_its_device(%g: !gpu, %o: !other_gpu, %x: !x) -> (!gpu, !gpu) {
  %same = thunder.call "aten::abs"(%g) : (!gpu) -> !gpu
  %other = thunder.call "aten::neg"(%o) : (!other_gpu) -> !other_gpu
  %host = thunder.call "aten::neg"(%x) : (!x) -> !x
  %a = thunder.launch "k" @gpu(%g) : (!gpu) -> !gpu
  %b = thunder.launch "k" @gpu(%g) : (!gpu) -> !gpu
  return %a, %b : !gpu, !gpu
}

// CHECK-LABEL: @a_dying_operand_is_overwritten
// CHECK: thunder.launch {{.*}} {thunder.overwrites = array<i64: 0>}
func.func @a_dying_operand_is_overwritten(%x: !x) -> !x {
  %a = thunder.call "aten::neg"(%x) : (!x) -> !x
  %b = thunder.launch "k" @in_place(%a, %x) : (!x, !x) -> !x
  return %b : !x
}

// CHECK-LABEL: @so_is_the_last_view_of_a_buffer
// CHECK: thunder.launch {{.*}} {thunder.overwrites = array<i64: 0>}
func.func @so_is_the_last_view_of_a_buffer(%s: !square, %x: !x) -> !x {
  %a = thunder.call "aten::neg"(%s) : (!square) -> !square
  %flat = thunder.prims.reshape %a : !square -> !x
  %b = thunder.launch "k" @in_place(%flat, %x) : (!x, !x) -> !x
  return %b : !x
}

// CHECK-LABEL: @not_unless_the_kernel_allows_it
func.func @not_unless_the_kernel_allows_it(%x: !x) -> !x {
  %a = thunder.call "aten::neg"(%x) : (!x) -> !x
  %b = thunder.launch "k" @apart(%a) : (!x) -> !x
  return %b : !x
}

// CHECK-LABEL: @never_an_argument_or_a_constant
func.func @never_an_argument_or_a_constant(%x: !x, %y: !x) -> (!x, !x) {
  %alias = thunder.call "aten::alias"(%x) aliases : (!x) -> !x
  %a = thunder.launch "k" @in_place(%alias, %y) : (!x, !x) -> !x
  %ones = thunder.constant dense<1.0> : vector<4xf32> -> !x
  %b = thunder.launch "k" @in_place(%ones, %y) : (!x, !x) -> !x
  return %a, %b : !x, !x
}

// CHECK-LABEL: @not_while_a_view_lives
func.func @not_while_a_view_lives(%x: !x) -> (!x, !square) {
  %a = thunder.call "aten::neg"(%x) : (!x) -> !x
  %view = thunder.prims.reshape %a : !x -> !square
  %b = thunder.launch "k" @in_place(%a, %x) : (!x, !x) -> !x
  return %b, %view : !x, !square
}

// CHECK-LABEL: @not_if_another_operand_reads_it
func.func @not_if_another_operand_reads_it(%x: !x) -> !x {
  %a = thunder.call "aten::neg"(%x) : (!x) -> !x
  %b = thunder.launch "k" @in_place(%a, %a) : (!x, !x) -> !x
  return %b : !x
}

// CHECK-LABEL: @a_small_buffer_waits_for_a_kernel
// CHECK: %[[A:.*]] = thunder.call
// CHECK: thunder.free %[[A]] {thunder.spare = 0 : i64}
// CHECK: thunder.launch {{.*}} {thunder.recycles = array<i64: 0>}
func.func @a_small_buffer_waits_for_a_kernel(%s: !square, %x: !x) -> (!square, !square, !x) {
  %a = thunder.call "aten::neg"(%s) : (!square) -> !square
  %b = thunder.call "aten::neg"(%a) : (!square) -> !square
  %c = thunder.call "aten::neg"(%b) : (!square) -> !square
  %d = thunder.launch "k" @apart(%x) : (!x) -> !x
  return %b, %c, %d : !square, !square, !x
}

// CHECK-LABEL: @a_large_buffer_goes_to_the_very_next_kernel
// CHECK: thunder.free {{.*}} {thunder.spare = 0 : i64}
// CHECK-NEXT: thunder.launch {{.*}} {thunder.recycles = array<i64: 0>}
func.func @a_large_buffer_goes_to_the_very_next_kernel(%x: !long) -> !long {
  %a = thunder.call "aten::neg"(%x) : (!long) -> !long
  %b = thunder.call "aten::neg"(%a) : (!long) -> !long
  %c = thunder.launch "k" @long(%b) : (!long) -> !long
  return %c : !long
}

// CHECK-LABEL: @but_does_not_wait_past_an_allocation
func.func @but_does_not_wait_past_an_allocation(%x: !long) -> (!long, !long) {
  %a = thunder.call "aten::neg"(%x) : (!long) -> !long
  %b = thunder.call "aten::neg"(%a) : (!long) -> !long
  %c = thunder.call "aten::neg"(%b) : (!long) -> !long
  %d = thunder.launch "k" @long(%c) : (!long) -> !long
  return %b, %d : !long, !long
}
