// RUN: thunder-translate %s --to-trace > %t.py
// RUN: FileCheck %s --strict-whitespace --match-full-lines < %t.py
// RUN: %python -m ast %t.py
// RUN: thunder-translate %s --to-trace --depth=1 | FileCheck %s --check-prefix=TOP

!x = !thunder.tensor<[4, 8], f32>
!w = !thunder.tensor<[8], f32>
#line = loc(fused<{source = "    return torch.tanh(x) * w"}>["torch.tanh"("demo.py":4:0)])

//       CHECK:import thunder
//  CHECK-NEXT:import thunder.torch as ltorch
//  CHECK-NEXT:import torch
//  CHECK-NEXT:from thunder.executors.torchex import no_autocast
// CHECK-EMPTY:
//  CHECK-NEXT:@torch.no_grad()
//  CHECK-NEXT:@no_autocast
//  CHECK-NEXT:def computation(x, w):
//  CHECK-NEXT:  # x: "cpu f32[4, 8]"
//  CHECK-NEXT:  # w: "cpu f32[8]"
// CHECK-EMPTY:
//  CHECK-NEXT:  # demo.py:4: 	    return torch.tanh(x) * w
//  CHECK-NEXT:  t0 = ltorch.tanh(x)  # t0: "cpu f32[4, 8]"
//  CHECK-NEXT:    # t0 = prims.tanh(x)  # t0: "cpu f32[4, 8]"
//  CHECK-NEXT:  t2 = ltorch.mul(t0, w)  # t2: "cpu f32[4, 8]"
//  CHECK-NEXT:    # t1 = prims.broadcast_in_dim(w, (4, 8), (1,))  # t1: "cpu f32[4, 8]"
//  CHECK-NEXT:    # t2 = prims.mul(t0, t1)  # t2: "cpu f32[4, 8]"
//  CHECK-NEXT:  return (t2,)

// TOP-NOT: prims
//     TOP: t1 = ltorch.mul(t0, w)
// TOP-NOT: prims
func.func @computation(%x: !x {thunder.name = "x"}, %w: !w {thunder.name = "w"}) -> !x {
  %0 = thunder.aten.tanh(%x) : (!x) -> !x loc(#line)
  %1 = thunder.aten.mul.Tensor(%0, %w) : (!x, !w) -> !x loc(#line)
  return %1 : !x
}
