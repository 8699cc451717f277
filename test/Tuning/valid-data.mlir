// RUN: thunder-opt %s --thunder-cpu-schedule | thunder-translate --to-kernels | tr -d ' \n"' | sed 's/candidates:/\n/g' | FileCheck %s

!table = !thunder.tensor<[100], f32>
!ids = !thunder.tensor<[s0], i64>
!out = !thunder.tensor<[s0], f32>

func.func @graph(%table: !table, %ids: !ids, %x: !out) {
  %0 = thunder.launch "plain" @plain(%table, %ids) : (!table, !ids) -> !out
  %1 = thunder.launch "offset" @offset(%table, %ids) : (!table, !ids) -> !out
  %2 = thunder.launch "divisor" @divisor(%ids) : (!ids) -> !ids
  %3 = thunder.launch "from_floats" @from_floats(%table, %x) : (!table, !out) -> !out
  %4 = thunder.launch "unhinted" @unhinted(%x) : (!out) -> !out
  return
}

// CHECK: integers:[0,99],is_written:false,sizes:[40]{{.*}}labels:[plain]
func.func private @plain(%table: !table, %ids: !ids) -> !out attributes {thunder.executor = "cpu", thunder.hints = {s0 = 40}} {
  %0 = thunder.prims.index %table[%ids] dims [-1] check select : (!table, !ids) -> !out
  return %0 : !out
}

// The largest index is 49 + 39.
// CHECK-NEXT: integers:[0,49]{{.*}}labels:[offset]
func.func private @offset(%table: !table, %ids: !ids) -> !out attributes {thunder.executor = "cpu", thunder.hints = {s0 = 40}} {
  %0 = thunder.prims.iota start <0> step <1> : !ids
  %1 = thunder.prims.add %ids, %0 : !ids
  %2 = thunder.prims.index %table[%1] dims [-1] check select : (!table, !ids) -> !out
  return %2 : !out
}

// CHECK-NEXT: integers:[1,7]{{.*}}labels:[divisor]
func.func private @divisor(%ids: !ids) -> !ids attributes {thunder.executor = "cpu", thunder.hints = {s0 = 40}} {
  %0 = thunder.prims.iota start <0> step <1> : !ids
  %1 = thunder.prims.remainder %0, %ids : !ids
  return %1 : !ids
}

// CHECK-NEXT: labels:[from_floats]{{.*}}obstacle:nodataisknown
func.func private @from_floats(%table: !table, %x: !out) -> !out attributes {thunder.executor = "cpu", thunder.hints = {s0 = 40}} {
  %0 = thunder.prims.convert_element_type %x : (!out) -> !ids
  %1 = thunder.prims.index %table[%0] dims [-1] check select : (!table, !ids) -> !out
  return %1 : !out
}

// CHECK-NEXT: labels:[unhinted]{{.*}}obstacle:itssizesareknownonly
func.func private @unhinted(%x: !out) -> !out attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.neg %x : !out
  return %0 : !out
}
