// RUN: thunder-opt %s --thunder-decompose | FileCheck %s
// RUN: thunder-opt %s --thunder-claim='executors=nvvm draws=aten' | FileCheck %s --check-prefix=ATEN
// RUN: not thunder-opt %s --thunder-claim=draws=eager 2>&1 | FileCheck %s --check-prefix=MISSPELT

// MISSPELT: error: draws must be philox or aten, not 'eager'

!x = !thunder.tensor<[s0, 64], bf16, "cuda">
!mask = !thunder.tensor<[s0, 64], bool, "cuda">
!row = !thunder.tensor<[60], bf16, "cuda">
!row_mask = !thunder.tensor<[60], bool, "cuda">
!whole = !thunder.tensor<[64], bf16, "cuda">
!doubles = !thunder.tensor<[8], f64, "cuda">
!huge = !thunder.tensor<[1073741824], bf16, "cuda">

// CHECK-LABEL: @the_width_of_an_input_is_found_at_each_call(
//       CHECK: "thunder_rng::reserve"(device<"cuda">, "dropout", [size<s0>, 64], [64, 1], 2, %arg0, 0, 0) random
//       CHECK: prims.slice {{.*}} starts [3]
//       CHECK: prims.philox
// ATEN-LABEL: @the_width_of_an_input_is_found_at_each_call(
//  ATEN-NEXT: thunder.unfused = "PyTorch draws its numbers"
func.func @the_width_of_an_input_is_found_at_each_call(%x: !x) -> (!x, !mask) {
  %r:2 = thunder.aten.native_dropout(%x, 0.1, true) random : (!x) -> (!x, !mask)
  return %r#0, %r#1 : !x, !mask
}

// CHECK-LABEL: @the_width_of_a_fresh_tensor_follows_its_offset(
//       CHECK: "dropout", [60], [1], 2, none, 2, 0) random
//   CHECK-NOT: starts [3]
//       CHECK: prims.full 2 :
//       CHECK: prims.philox
func.func @the_width_of_a_fresh_tensor_follows_its_offset(%x: !whole) -> !row {
  %0 = thunder.aten.neg(%x) : (!whole) -> !whole
  %1 = thunder.aten.slice.Tensor(%0, 0, 2, 62) aliases : (!whole) -> !row
  %r:2 = thunder.aten.native_dropout(%1, 0.1, true) random : (!row) -> (!row, !row_mask)
  return %r#0 : !row
}

// CHECK-LABEL: @the_scale_of_a_gradient_is_not_rounded(
//       CHECK: prims.full 1.1 : !{{.*}}f32
func.func @the_scale_of_a_gradient_is_not_rounded(%grad: !x, %mask: !mask) -> !x {
  %0 = thunder.aten.native_dropout_backward(%grad, %mask, 1.1) : (!x, !mask) -> !x
  return %0 : !x
}

// CHECK-LABEL: @refusals(
//  CHECK-NEXT: "kernels do not draw 53 bits"
//  CHECK-NEXT: "it may draw more numbers than 32 bits can index"
//  CHECK-NEXT: "its range does not suit its dtype"
//  CHECK-NEXT: "'p' is not a probability"
func.func @refusals(%doubles: !doubles, %huge: !huge, %x: !x) {
  %0 = thunder.call "aten::rand_like"(%doubles) random : (!doubles) -> !doubles
  %1 = thunder.call "aten::rand_like"(%huge) random : (!huge) -> !huge
  %2 = thunder.call "aten::uniform"(%x, 2.0, 1.0) random : (!x) -> !x
  %3 = thunder.call "aten::bernoulli.p"(%x, 1.5) random : (!x) -> !x
  return
}
