// RUN: thunder-translate %s --to-trace > %t.py
// RUN: FileCheck %s --strict-whitespace < %t.py
// RUN: %python -m ast %t.py

!x = !thunder.tensor<[4], f32>

// CHECK-LABEL: def region(
//      CHECK: {{^}}  [t1, t0] = cpuFusion0(x){{$}}
// CHECK-NEXT: {{^}}    # t0 = prims.exp(x)  # t0: "cpu f32[4]"
// CHECK-NEXT: {{^}}    # t1 = prims.add(t0, x)
// CHECK-NEXT: {{^}}  return (t1, t0)
func.func @region(%x: !x {thunder.name = "x"}) -> (!x, !x) {
  %0:2 = thunder.region "cpuFusion0" on "cpu"(%x) : (!x) -> (!x, !x) {
  ^bb0(%a: !x):
    %1 = "thunder.prims.exp"(%a) : (!x) -> !x
    %2 = "thunder.prims.add"(%1, %a) : (!x, !x) -> !x
    thunder.yield %2, %1 : !x, !x
  }
  return %0#0, %0#1 : !x, !x
}

// Launches that share a function each show it in their own names.
// CHECK-LABEL: def launches(
//      CHECK: [t0] = cpuFusion0(x)
// CHECK-NEXT:   # t0 = prims.exp(x)
// CHECK-NEXT: del x
// CHECK-NEXT: [t1] = cpuFusion1(t0)
// CHECK-NEXT:   # t1 = prims.exp(t0)
// CHECK-NEXT: return (t1,)
//  CHECK-NOT: def
func.func @launches(%x: !x {thunder.name = "x"}) -> !x {
  %0 = thunder.launch "cpuFusion0" @kernel(%x) : (!x) -> !x
  thunder.free %x : !x
  %1 = thunder.launch "cpuFusion1" @kernel(%0) : (!x) -> !x
  return %1 : !x
}

func.func private @kernel(%a: !x) -> !x attributes {thunder.executor = "cpu"} {
  %0 = "thunder.prims.exp"(%a) : (!x) -> !x
  return %0 : !x
}
