// DEFINE: %{split} = thunder-opt %s --thunder-skip-aliases --thunder-claim --thunder-retype-saved
// RUN: %{split} --thunder-choose-saved='seeds=2 kept=1' | FileCheck %s --check-prefixes=CHECK,FULL
// RUN: %{split} --thunder-choose-saved='seeds=2 kept=1 budget=0' | FileCheck %s --check-prefixes=CHECK,NONE
// RUN: not thunder-opt %s --thunder-choose-saved='seeds=3' 2>&1 | FileCheck %s --check-prefix=RANGE
// RUN: not thunder-opt %s --thunder-choose-saved='budget=2' 2>&1 | FileCheck %s --check-prefix=RANGE
// RANGE: seeds and kept must be below the 3 inputs of the graph, and budget must be from 0 to 1

!x = !thunder.tensor<[s0, 256], f32>
!w = !thunder.tensor<[256, 256], f32>
!row = !thunder.tensor<[s0, 1], f32>

// The norm stays whole, and backward works its result out from the two statistics.
// CHECK-LABEL: func.func @norm
// FULL: %[[NORM:.*]]:3 = thunder.aten.native_layer_norm(%arg0, {{.*}}thunder.saved = array<i64: 1, 2>
// FULL: thunder.call "thunder::sub"(%arg0, {{.*}}thunder.in_backward
// FULL: %[[AGAIN:.*]] = thunder.call "thunder::mul"({{.*}}thunder.in_backward
// FULL: thunder.aten.mul.Tensor(%[[NORM]]#0, %arg1)
// FULL: thunder.aten.mul.Tensor(%arg2, %[[AGAIN]]) {{.*}}thunder.in_backward
// NONE-NOT: thunder.saved
func.func @norm(%x: !x, %scale: !x, %seed: !x) -> (!x, !x) attributes {thunder.hints = {s0 = 4096}} {
  %n:3 = thunder.aten.native_layer_norm(%x, [256], none, none, 1.0e-5) : (!x) -> (!x, !row, !row)
  %y = thunder.aten.mul.Tensor(%n#0, %scale) : (!x, !x) -> !x
  %g = thunder.aten.mul.Tensor(%seed, %n#0) {thunder.policy = "backward"} : (!x, !x) -> !x
  return %y, %g : !x, !x
}

// The comparison moves out of the gradient into forward. Only a budget repeats the product.
// CHECK-LABEL: func.func @mask
// FULL-NOT: thunder.saved
// FULL: thunder.call "thunder::le"({{.*}}thunder.saved = array<i64: 0>
// FULL: thunder.call "thunder::where"({{.*}}thunder.in_backward
// NONE: thunder.call "aten::mm"({{.*}}thunder.in_backward
// NONE-NOT: thunder.saved
func.func @mask(%x: !x, %w: !w, %seed: !x) -> (!x, !x) attributes {thunder.hints = {s0 = 4096}} {
  %h = thunder.call "aten::mm"(%x, %w) : (!x, !w) -> !x
  %y = thunder.aten.relu(%h) : (!x) -> !x
  %d = thunder.aten.detach(%y) aliases : (!x) -> !x
  %g = thunder.aten.threshold_backward(%seed, %d, 0) {thunder.policy = "backward"} : (!x, !x) -> !x
  return %y, %g : !x, !x
}

// CHECK-LABEL: func.func @policies
// CHECK: thunder.call "aten::mm"({{.*}}thunder.in_backward
// CHECK: thunder.aten.neg({{.*}}thunder.saved
func.func @policies(%x: !x, %w: !w, %seed: !x) -> (!x, !x) attributes {thunder.hints = {s0 = 4096}} {
  %h = thunder.call "aten::mm"(%x, %w) {thunder.policy = "recompute"} : (!x, !w) -> !x
  %y = thunder.aten.neg(%x) {thunder.policy = "save"} : (!x) -> !x
  %a = thunder.aten.mul.Tensor(%seed, %h) {thunder.policy = "backward"} : (!x, !x) -> !x
  %g = thunder.aten.mul.Tensor(%a, %y) {thunder.policy = "backward"} : (!x, !x) -> !x
  return %y, %g : !x, !x
}

// CHECK-LABEL: func.func @only_sizes
// CHECK-NOT: thunder.saved
// CHECK: %[[STAND_IN:.*]] = thunder.{{.*}}empty_strided
// CHECK: thunder.aten.copy(%[[STAND_IN]], %arg2
func.func @only_sizes(%x: !x, %w: !w, %seed: !x) -> (!x, !x) attributes {thunder.hints = {s0 = 4096}} {
  %h = thunder.call "aten::mm"(%x, %w) : (!x, !w) -> !x
  %g = thunder.aten.copy(%h, %seed) {thunder.policy = "backward"} : (!x, !x) -> !x
  return %h, %g : !x, !x
}

// CHECK-LABEL: func.func @indices
// FULL: thunder.aten._to_copy({{.*}}dtype<u8>{{.*}}thunder.saved
// FULL: thunder.aten._to_copy({{.*}}dtype<i64>{{.*}}thunder.in_backward
func.func @indices(%x: !thunder.tensor<[64, 256], f32>, %w: !w, %seed: !thunder.tensor<[64, 256], f32>)
    -> !thunder.tensor<[64, 256], f32> {
  %s:2 = thunder.call "aten::sort"(%x) : (!thunder.tensor<[64, 256], f32>)
      -> (!thunder.tensor<[64, 256], f32>, !thunder.tensor<[64, 256], i64>)
  %g = thunder.aten.mul.Tensor(%seed, %s#1) {thunder.policy = "backward"}
      : (!thunder.tensor<[64, 256], f32>, !thunder.tensor<[64, 256], i64>) -> !thunder.tensor<[64, 256], f32>
  return %g : !thunder.tensor<[64, 256], f32>
}
