// RUN: thunder-opt %s | thunder-opt | FileCheck %s
// RUN: thunder-opt %s --mlir-print-op-generic | thunder-opt | FileCheck %s

!f32_4 = !thunder.tensor<[4], f32>
!i64_2 = !thunder.tensor<[2], i64>

// CHECK-LABEL: @values(
// CHECK-NEXT: thunder.size : !thunder.int<2*s0>
// CHECK-NEXT: thunder.none
// CHECK-NEXT: thunder.constant dense<[1, 2]> : vector<2xi64> -> !thunder.tensor<[2], i64>
func.func @values() {
  %0 = thunder.size : !thunder.int<2*s0>
  %1 = thunder.none
  %2 = thunder.constant dense<[1, 2]> : vector<2xi64> -> !i64_2
  return
}

// CHECK-LABEL: @region(
// CHECK-NEXT: thunder.region "cpuFusion0" on "cpu"(%arg0)
// CHECK: thunder.yield %1 : !thunder.tensor<[4], f32>
func.func @region(%x: !f32_4) {
  %0 = thunder.region "cpuFusion0" on "cpu"(%x) : (!f32_4) -> !f32_4 {
  ^bb0(%a: !f32_4):
    %b = thunder.prims.neg %a : !f32_4
    thunder.yield %b : !f32_4
  }
  return
}

// CHECK-LABEL: @launch_and_free(
// CHECK-NEXT: thunder.launch "cpuFusion0" @outlined(%arg0)
// CHECK-NEXT: thunder.free %0 : !thunder.tensor<[4], f32>
func.func @launch_and_free(%x: !f32_4) {
  %0 = thunder.launch "cpuFusion0" @outlined(%x) : (!f32_4) -> !f32_4
  thunder.free %0 : !f32_4
  return
}

func.func private @outlined(%x: !f32_4) -> !f32_4 attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.neg %x : !f32_4
  return %0 : !f32_4
}
