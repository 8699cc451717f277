// RUN: thunder-opt %s --thunder-prune-gradients='seeds=1,2 absent=2' | FileCheck %s
// RUN: not thunder-opt %s --thunder-prune-gradients='seeds=1,2 absent=0' 2>&1 | FileCheck %s --check-prefix=RANGE
// RANGE: input 0 is not a seed of this graph, which has 3 inputs

!v = !thunder.tensor<[s0], f32>
!both = !thunder.tensor<[2*s0], f32>
!one = !thunder.tensor<[], f32>
!spread = !thunder.tensor<[s0], f32, strides [0]>

// CHECK-LABEL: func.func @heads
// CHECK-NEXT: %[[USED:.*]] = thunder.aten.mul.Tensor(%arg1, %arg0)
// CHECK-NEXT: %[[NONE:.*]] = thunder.none
// CHECK-NEXT: return %[[USED]], %[[NONE]]
func.func @heads(%x: !v, %used: !v, %unused: !v) -> (!v, !v) {
  %0 = thunder.aten.mul.Tensor(%used, %x) : (!v, !v) -> !v
  %1 = thunder.aten.sqrt(%x) : (!v) -> !v
  %2 = thunder.aten.div.Tensor(%unused, %1) : (!v, !v) -> !v
  %3 = thunder.aten.add.Tensor(%2, %0) : (!v, !v) -> !v
  return %3, %2 : !v, !v
}

// CHECK-LABEL: func.func @joined
// CHECK-NEXT: %[[ZERO:.*]] = thunder.aten.zeros([1], dtype = dtype<f32>
// CHECK-NEXT: %[[ZEROS:.*]] = thunder.aten.expand(%[[ZERO]], [size<s0>]) aliases
// CHECK-NEXT: thunder.aten.cat([%arg1, %[[ZEROS]]])
func.func @joined(%x: !v, %used: !v, %unused: !one) -> !both {
  %0 = thunder.aten.expand(%unused, [size<s0>]) aliases : (!one) -> !spread
  %1 = thunder.aten.cat([%used, %0]) : (!v, !spread) -> !both
  return %1 : !both
}

// The first call is reached, by an op that comes later, and the second is not.
// CHECK-LABEL: func.func @functions
// CHECK-NEXT: %[[ZEROS:.*]] = thunder.aten.zeros([size<s0>]
// CHECK-NEXT: %[[EXP:.*]] = thunder.aten.exp(%[[ZEROS]])
// CHECK-NEXT: thunder.aten.neg(%arg1)
// CHECK-NEXT: thunder.none
// CHECK-NEXT: return %[[EXP]]
func.func @functions(%x: !v, %used: !v, %unused: !v) -> (!v, !v, !v) {
  %0 = thunder.aten.exp(%unused) : (!v) -> !v loc(fused<{function_call = 0}>[unknown])
  %1 = thunder.aten.neg(%used) : (!v) -> !v loc(fused<{function_call = 0}>[unknown])
  %2 = thunder.aten.add.Tensor(%unused, %x) : (!v, !v) -> !v loc(fused<{function_call = 1}>[unknown])
  return %0, %1, %2 : !v, !v, !v
}
