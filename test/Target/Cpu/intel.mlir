// RUN: thunder-opt %s --thunder-pipeline="threads=2 cpu=icelake-server until=schedule" | thunder-translate --to-plan | FileCheck %s
// RUN: thunder-opt %s --thunder-pipeline="threads=2 cpu=icelake-server until=decompose" | FileCheck %s --check-prefix=LIBRARY
// RUN: thunder-opt %s --thunder-pipeline="threads=2 cpu=znver4 until=schedule" | thunder-translate --to-plan | FileCheck %s --check-prefix=AMD --implicit-check-not=spread

!x = !thunder.tensor<[512, 512], f32>
!few = !thunder.tensor<[96, 96], f32>
!large = !thunder.tensor<[1024, 1024], f32>
!halves = !thunder.tensor<[1024, 1024], bf16>

// CHECK: schedule {{.*}} lanes = 64, {{.*}}rows = 6, spread = 1,
//   AMD: schedule {{.*}} lanes = 32, {{.*}}rows = 8,
func.func @wide_tiles(%a: !x, %b: !x) -> !x {
  %0 = thunder.call "aten::mm"(%a, %b) : (!x, !x) -> !x
  return %0 : !x
}

// A quarter of the wide tiles' lanes would idle.
// CHECK: schedule {{.*}} lanes = 32, {{.*}}rows = 8, spread = 1,
func.func @narrow_tiles(%a: !few, %b: !few) -> !few {
  %0 = thunder.call "aten::mm"(%a, %b) : (!few, !few) -> !few
  return %0 : !few
}

// LIBRARY-NOT: aten::mm
// LIBRARY-LABEL: func.func @large
// LIBRARY: aten::mm{{.*}}as fast for so large a product{{.*}}f32
// LIBRARY-NOT: aten::mm
func.func @large(%a: !large, %b: !halves) -> (!large, !halves) {
  %0 = thunder.call "aten::mm"(%a, %a) : (!large, !large) -> !large
  %1 = thunder.call "aten::mm"(%b, %b) : (!halves, !halves) -> !halves
  return %0, %1 : !large, !halves
}
