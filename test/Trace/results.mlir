// RUN: thunder-translate %s --to-trace > %t.py
// RUN: FileCheck %s < %t.py
// RUN: %python -m ast %t.py

!x = !thunder.tensor<[4], f32>
!flat = !thunder.tensor<[s0*s1], f32>

// CHECK-LABEL: def missing_gradients(
//       CHECK: return (None, arg0, None)
func.func @missing_gradients(%x: !x) -> !x attributes {thunder.none_outputs = array<i64: 0, 2>} {
  return %x : !x
}

// CHECK-LABEL: def list_of_one(
//       CHECK: ([[PIECE:t[0-9]+]],) = ltorch.split(arg0, 4)
func.func @list_of_one(%x: !x) -> !x {
  %0 = thunder.aten.split.Tensor(%x, 4) aliases : (!x) -> !x
  return %0 : !x
}

// The operand reveals only the product of the two sizes.
// CHECK-LABEL: def hidden_symbols(
//       CHECK: [t0] = cpuFusion0(arg2, s0, s1)
func.func @hidden_symbols(%s0: !thunder.int<s0>, %s1: !thunder.int<s1>, %x: !flat) -> !flat {
  %0 = thunder.region "cpuFusion0" on "cpu"(%x) : (!flat) -> !flat {
  ^bb0(%a: !flat):
    %1 = "thunder.prims.exp"(%a) : (!flat) -> !flat
    thunder.yield %1 : !flat
  }
  return %0 : !flat
}
