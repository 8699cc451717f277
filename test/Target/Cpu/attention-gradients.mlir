// RUN: thunder-opt %s --thunder-pipeline="threads=2 cpu=znver4 until=schedule" | thunder-translate --to-plan | FileCheck %s
// RUN: thunder-opt %s --thunder-pipeline="threads=16 cpu=znver4 until=schedule" | thunder-translate --to-plan | FileCheck %s --check-prefix=MANY

!q = !thunder.tensor<[2, 2, 300, 64], bf16>
!lse = !thunder.tensor<[2, 2, 300], f32>

// One kernel has the three gradients side by side, and a head to a task.
//     CHECK: style = "attention", axis = {{.}}, chunk = 128, lanes = 32, rows = 8, tail_lanes = 16, terms = 2
//     CHECK: axis i{{.}} < 192: parallel
// CHECK-NOT: style = "attention"

// MANY: style = "attention", {{.*}}parts = 4,
func.func @all_three(%seed: !q, %q: !q, %k: !q, %v: !q, %out: !q, %lse: !lse) -> (!q, !q, !q) {
  %0:3 = thunder.call "aten::_scaled_dot_product_flash_attention_for_cpu_backward"(
      %seed, %q, %k, %v, %out, %lse, 0.0, true) : (!q, !q, !q, !q, !q, !lse) -> (!q, !q, !q)
  return %0#0, %0#1, %0#2 : !q, !q, !q
}
