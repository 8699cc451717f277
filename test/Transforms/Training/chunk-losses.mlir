// RUN: thunder-opt %s --thunder-chunk-losses=chunks=2 --verify-diagnostics | FileCheck %s
// RUN: thunder-opt %s --thunder-chunk-losses | FileCheck %s --check-prefix=CHOSEN
// RUN: not thunder-opt %s --thunder-chunk-losses=chunks=257 2>&1 | FileCheck %s --check-prefix=RANGE
// RANGE: a loss can have at most 256 chunks

!x = !thunder.tensor<[s0, 64], f32>
!w = !thunder.tensor<[64, 50000], f32>
!logits = !thunder.tensor<[s0, 50000], f32>
!turned = !thunder.tensor<[64, s0], f32, strides [1, 64]>
!labels = !thunder.tensor<[s0], i64>
!one = !thunder.tensor<[], f32>

// CHECK-LABEL: func.func @trained
// CHECK: thunder.call "aten::mm"({{.*}} -> !thunder.tensor<[floordiv(s0, 2), 50000], f32>
// CHECK: %[[FIRST:.*]] = thunder.call "aten::mm"({{.*}} -> !thunder.tensor<[64, 50000], f32>
// CHECK: %[[TOKENS:.*]] = thunder.call "thunder_order::after"({{.*}}%[[FIRST]]])
// CHECK: thunder.call "aten::mm"(%[[TOKENS]], %arg1)
// CHECK: %[[SUM:.*]] = thunder.aten.add.Tensor(%[[FIRST]], {{.*}}thunder.policy = "save"
// CHECK-NOT: aten::mm
// CHECK: thunder.aten.mul.Tensor(%[[SUM]], %arg3) {thunder.policy = "backward"}
// CHOSEN-LABEL: func.func @trained
// CHOSEN-COUNT-3: thunder_order::after
// CHOSEN-NOT: thunder_order::after
func.func @trained(%x: !x, %w: !w, %labels: !labels, %seed: !one) -> (!one, !w)
    attributes {thunder.hints = {s0 = 1024}} {
  %0 = thunder.call "aten::mm"(%x, %w) : (!x, !w) -> !logits
  %1 = thunder.aten._log_softmax(%0, 1, false) : (!logits) -> !logits
  %2:2 = thunder.aten.nll_loss_forward(%1, %labels, none, 1, -100) : (!logits, !labels) -> (!one, !one)
  %3 = thunder.aten.nll_loss_backward(%seed, %1, %labels, none, 1, -100, %2#1)
      {thunder.policy = "backward"} : (!one, !logits, !labels, !one) -> !logits
  %4 = thunder.aten._log_softmax_backward_data(%3, %1, 1, dtype<f32>)
      {thunder.policy = "backward"} : (!logits, !logits) -> !logits
  %5 = thunder.aten.t(%x) aliases {thunder.policy = "gradient"} : (!x) -> !turned
  %6 = thunder.call "aten::mm"(%5, %4) {thunder.policy = "backward"} : (!turned, !logits) -> !w
  return %2#0, %6 : !one, !w
}

// CHECK-LABEL: func.func @returned
// CHECK-NOT: thunder_order::after
func.func @returned(%x: !x, %w: !w, %labels: !labels) -> (!one, !logits)
    attributes {thunder.hints = {s0 = 1024}} {
  %0 = thunder.call "aten::mm"(%x, %w) : (!x, !w) -> !logits
  %1 = thunder.aten._log_softmax(%0, 1, false) : (!logits) -> !logits
  // expected-warning @below {{not computed in chunks: something else reads its logits}}
  %2:2 = thunder.aten.nll_loss_forward(%1, %labels, none, 1, -100) : (!logits, !labels) -> (!one, !one)
  return %2#0, %0 : !one, !logits
}
