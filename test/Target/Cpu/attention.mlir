// RUN: thunder-opt %s --thunder-pipeline="threads=2 cpu=znver4 until=schedule" | thunder-translate --to-plan | FileCheck %s
// RUN: thunder-opt %s --thunder-pipeline="cpu=sapphirerapids until=claim" | FileCheck %s --check-prefix=AMX
// RUN: thunder-opt %s --thunder-pipeline="executors=nvvm emulate=true until=claim" | FileCheck %s --check-prefix=GPU
// RUN: not thunder-opt %s --thunder-pipeline='cpu=znver4 schedules={cpuFusion0 = {style = "attention", lanes = 16, chunk = 16}}' 2>&1 | FileCheck %s --check-prefix=BAD

!q = !thunder.tensor<[2, 6, 100, 64], bf16>
!k = !thunder.tensor<[2, 2, 300, 64], bf16>
!lse = !thunder.tensor<[2, 6, 100], f32>

// The three heads of a group are an axis that the keys and values lack.
//     CHECK: style = "attention", axis = 5, chunk = 128, lanes = 32, rows = 8, tail_lanes = 16, terms = 2
//     CHECK: axis i1 < 2: parallel
//     CHECK: axis i2 < 3: parallel
//     CHECK: axis i5 < 300: reduced, vectors
//     CHECK: load in{{.}}[38400*i0 + 19200*i1 + 64*i5 + i6]
//     CHECK: bool = le
// CHECK-NOT: kernel

// AMX: the library has matrix instructions
// GPU: nvvm has no kernel for attention
// BAD: 'axis' must be that of the keys
func.func @grouped(%q: !q, %k: !k, %v: !k) -> !q {
  %0:2 = thunder.call "aten::_scaled_dot_product_flash_attention_for_cpu"(%q, %k, %v, 0.0, true)
      : (!q, !k, !k) -> (!q, !lse)
  return %0#0 : !q
}
