// Whatever a user's names, paths, lines and strings hold, they stay text.

// RUN: thunder-translate %s --to-trace > %t.py
// RUN: FileCheck %s < %t.py
// RUN: %python -m ast %t.py

!x = !thunder.tensor<[4], f32>

// CHECK-LABEL: def names(t_lambda, torch_1, x, x_1, t_0_weight, t0, s0_1):
// CHECK: t1 = ltorch.f(t0, **{"from": 0})
func.func @names(%a: !x {thunder.name = "lambda"}, %b: !x {thunder.name = "torch"},
                 %c: !x {thunder.name = "x"}, %d: !x {thunder.name = "x"},
                 %e: !x {thunder.name = "0.weight"}, %f: !x {thunder.name = "t0"},
                 %g: !x {thunder.name = "s0"}) -> !x {
  %0 = thunder.call "aten::f"(%f, from = 0) : (!x) -> !x
  return %0 : !x
}

// CHECK-LABEL: def text():
//      CHECK: # a\nb.py:1: größe = 1\x0d\xff\x00
// CHECK-NEXT: getattr(torch.ops.aten, "a b")("\"\\\n")
// CHECK-NEXT:   # not fused: one\ntwo
func.func @text() {
  thunder.call "aten::a b"("\"\\\n") {thunder.executor = "torch", thunder.unfused = "one\ntwo"}
      : () -> () loc(fused<{source = "größe = 1\0D\FF\00"}>["a\nb.py":1:0])
  return
}
