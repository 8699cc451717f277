// RUN: thunder-opt %s --thunder-pipeline | FileCheck %s
// RUN: thunder-opt %s --thunder-pipeline | sed 's/thunder.arena = [0-9]*/thunder.arena = 64/' \
// RUN:   | thunder-translate --to-program -o %t.thunder
// RUN: not thunder-run %t.thunder --random-inputs 2>&1 | FileCheck %s --check-prefix=SMALL
// SMALL: a kernel has a result outside the arena

// Each sum is a kernel. The first two are alive together, and the third takes the place of the first.
// The last result is the caller's.
// CHECK: func.func @sums({{.*}}thunder.arena = 1152
// CHECK: thunder.launch {{.*}}thunder.offsets = array<i64: 0>
// CHECK: thunder.launch {{.*}}thunder.offsets = array<i64: 1024>
// CHECK: thunder.launch {{.*}}thunder.offsets = array<i64: 0>
// CHECK-NOT: thunder.offsets
// CHECK: return
!a = !thunder.tensor<[2, 4, 4, 8, 8], f32>
!b = !thunder.tensor<[2, 4, 4, 8], f32>
!c = !thunder.tensor<[2, 4, 4], f32>
!d = !thunder.tensor<[2, 4], f32>
!e = !thunder.tensor<[2], f32>
func.func @sums(%x: !a) -> !e {
  %0 = thunder.prims.sum %x, [4] : !a -> !b
  %1 = thunder.prims.amax %0, [3] : !b -> !c
  %2 = thunder.prims.sum %1, [2] : !c -> !d
  %3 = thunder.prims.amax %2, [1] : !d -> !e
  return %3 : !e
}
