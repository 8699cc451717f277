// RUN: thunder-opt %s --thunder-decompose | FileCheck %s --implicit-check-not=thunder.aten

!f32 = !thunder.tensor<[], f32>
!f32_4x8 = !thunder.tensor<[4, 8], f32>
!f32_s0x8 = !thunder.tensor<[s0, 8], f32>
!i64_4 = !thunder.tensor<[4], i64>
!i64_s1 = !thunder.tensor<[s1], i64>

// CHECK-LABEL: @nll_loss_indexes_only_valid_targets(
// CHECK: %[[IGNORED:.*]] = thunder.prims.eq %arg1
// CHECK: %[[VALID:.*]] = thunder.prims.where %[[IGNORED]]
// CHECK-NEXT: prims.index %arg0[%[[VALID]]] dims [0, -1] check target
func.func @nll_loss_indexes_only_valid_targets(%x: !f32_4x8, %t: !i64_4) -> (!f32, !f32) {
  %r:2 = thunder.aten.nll_loss_forward(%x, %t, none, 1, -100) : (!f32_4x8, !i64_4) -> (!f32, !f32)
  return %r#0, %r#1 : !f32, !f32
}

// CHECK-LABEL: @nll_loss_counts_targets_as_it_counts_rows(
// CHECK-NEXT: prims.slice %arg1 starts [0] {{.*}} -> !thunder.tensor<[s0], i64>
func.func @nll_loss_counts_targets_as_it_counts_rows(%x: !f32_s0x8, %t: !i64_s1) -> (!f32, !f32) {
  %r:2 = thunder.aten.nll_loss_forward(%x, %t, none, 1, -100) : (!f32_s0x8, !i64_s1) -> (!f32, !f32)
  return %r#0, %r#1 : !f32, !f32
}

// CHECK-LABEL: @nll_loss_backward_needs_no_scatter(
// CHECK: prims.div {{.*}} : !thunder.tensor<[], f32>
// CHECK: prims.iota
// CHECK: %[[HIT:.*]] = thunder.prims.eq
// CHECK: prims.where %[[HIT]]
// CHECK-NEXT: return
func.func @nll_loss_backward_needs_no_scatter(%g: !f32, %x: !f32_4x8, %t: !i64_4) -> !f32_4x8 {
  %r = thunder.aten.nll_loss_backward(%g, %x, %t, none, 1, -100, %g)
      : (!f32, !f32_4x8, !i64_4, !f32) -> !f32_4x8
  return %r : !f32_4x8
}

// CHECK-LABEL: @mse_loss_averages_by_default(
// CHECK: prims.sum %{{.*}}, [0, 1]
// CHECK-NEXT: prims.full 32
// CHECK-NEXT: prims.div
func.func @mse_loss_averages_by_default(%x: !f32_4x8, %y: !f32_4x8) -> !f32 {
  %r = thunder.aten.mse_loss(%x, %y) : (!f32_4x8, !f32_4x8) -> !f32
  return %r : !f32
}
