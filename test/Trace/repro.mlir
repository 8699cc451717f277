// RUN: thunder-translate %s --to-repro > %t.py
// RUN: FileCheck %s --check-prefixes=CHECK,IMPORTED < %t.py
// RUN: %python -m ast %t.py

// RUN: thunder-opt %s --thunder-pipeline='executors=cpu' -o %t.mlir
// RUN: thunder-translate %t.mlir --to-repro \
// RUN:   | FileCheck %s --check-prefixes=CHECK,LAST --implicit-check-not=thunder.launch \
// RUN:       --implicit-check-not=thunder.free --implicit-check-not='thunder.executor ='
// RUN: thunder-translate %t.mlir --to-repro --region=cpuFusion0 | FileCheck %s --check-prefix=REGION

// RUN: not thunder-translate %t.mlir --to-repro --region=other 2>&1 | FileCheck %s --check-prefix=OTHER
// RUN: not thunder-translate %s --to-repro --region=other 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not thunder-translate %s --to-trace --region=other 2>&1 | FileCheck %s --check-prefix=FLAG
// OTHER: the module has no region 'other'; it has cpuFusion0
// EARLY: the module has no region 'other'; regions appear at the stage 'fuse'
// FLAG: --region goes with --to-repro or --to-plan

!x = !thunder.tensor<[s0, 8], f32, strides [1, s1]>
!y = !thunder.tensor<[s0, 8], f32>
!i = !thunder.tensor<[5], i64>
!z = !thunder.tensor<[5, 8], f32>

//         CHECK: def reference(it_s, arg1, arg2, arg3):
//      IMPORTED:   t0 = torch.ops.aten.tanh(it_s)
//          LAST:   t0 = prims.tanh(it_s)
//         CHECK:   torch.ops.mylib.lookup(t0, arg1, "'''\n")

//         CHECK: MLIR = r'''
//    CHECK-NEXT: func.func @graph({{.*}} {thunder.name = "it\27s"}
//         CHECK: thunder.call "mylib::lookup"(%{{.*}}, "\27\27\27\0A")

// An integer is a valid index into the smallest dimension.
//         CHECK: def make_inputs():
//         CHECK:   torch.testing.make_tensor((45,), dtype=torch.float32, device="cpu", low=-2, high=2).as_strided((3, 8), (1, 6)),
//    CHECK-NEXT:   torch.testing.make_tensor((5,), dtype=torch.int64, device="cpu", low=0, high=3),
//    CHECK-NEXT:   7,
//    CHECK-NEXT:   1.5,
//      IMPORTED: replay.compile_ir(MLIR, executors=None)
//          LAST: replay.compile_ir(MLIR, executors=["cpu"])
//    CHECK-NEXT: replay.assert_close_to_eager(compiled, reference, make_inputs)

//     REGION: # Graph: cpuFusion0
//     REGION: def reference(arg0):
//     REGION: func.func @cpuFusion0(
// REGION-NOT: mylib
//     REGION: executors=["cpu"]
func.func @graph(%x: !x {thunder.name = "it's"}, %i: !i, %n: !thunder.int<2*s0 + 1>,
                 %f: !thunder.float) -> !z attributes {thunder.hints = {s0 = 3, s1 = 6}} {
  %0 = thunder.aten.tanh(%x) : (!x) -> !y
  %1 = thunder.call "mylib::lookup"(%0, %i, "'''\n") : (!y, !i) -> !z
  return %1 : !z
}
