// RUN: thunder-opt %s --thunder-pipeline="cpu=znver4 frozen=1,2,3 until=simplify" | FileCheck %s
// RUN: thunder-opt %s --thunder-pipeline="cpu=znver4 frozen=1,2,3 until=schedule" | thunder-translate --to-plan | FileCheck %s --check-prefix=PLAN

!x = !thunder.tensor<[100, 48], bf16>
!w = !thunder.tensor<[48, 128], bf16>
!y = !thunder.tensor<[100, 128], bf16>
!image = !thunder.tensor<[1, 8, 5, 5], f32>
!channels = !thunder.tensor<[8], f32>
!none = !thunder.tensor<[0], f32>

//      CHECK: func.func private @packed
//      CHECK:   prims.clone {{.*}} -> !thunder.tensor<[24, 2, 2, 64], bf16, strides [128, 1, 3072, 2]>
//      CHECK:   prims.rsqrt
//      CHECK: func.func @computation
// CHECK-NEXT:   thunder.invoke @packed{{.*}}thunder.once
//  CHECK-NOT:   prims.rsqrt

// PLAN: style = "panels", axis = 2, chunk = 64, depth = 24, lanes = 64
// PLAN: load in{{.}}[128*floordiv(i1, 2) + 3072*floordiv(i2, 64) + mod(i1, 2) + 2*mod(i2, 64)]
func.func @computation(%x: !x, %w: !w, %mean: !channels, %variance: !channels, %image: !image) -> (!y, !image) {
  %0 = thunder.call "aten::mm"(%x, %w) : (!x, !w) -> !y
  %1:3 = thunder.aten._native_batch_norm_legit_no_training(%image, none, none, %mean, %variance, 0.1, 1.0e-5)
      : (!image, !channels, !channels) -> (!image, !none, !none)
  return %0, %1#0 : !y, !image
}
