// RUN: thunder-translate --to-plan %s | FileCheck %s --match-full-lines

!m = !thunder.tensor<[s0, 8], f32>
!mt = !thunder.tensor<[s0, 8], f32, strides [1, s0]>
!rows = !thunder.tensor<[s0], f32>
!row = !thunder.tensor<[8], f32>
!ids = !thunder.tensor<[s0], i64>
!wide = !thunder.tensor<[s0, 16], f32>

// CHECK-LABEL: kernel merged on cpu
// CHECK-NEXT: axis i0 < 8*s0: parallel, vectors
// CHECK-NEXT: in0: f32[s0, 8]
// CHECK-NEXT: out0: f32[s0, 8]
// CHECK-NEXT: e0: f32 = load in0[i0], stride 1
// CHECK-NEXT: e1: f32 = constant 2.000000e+00
// CHECK-NEXT: e2: f32 = mul(e0, e1)
// CHECK-NEXT: store out0[i0] = e2, stride 1
func.func private @merged(%x: !m) -> !m attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.full 2.0 : !m
  %1 = thunder.prims.mul %x, %0 : !m
  return %1 : !m
}

// CHECK-LABEL: kernel strides on cpu
// CHECK-NEXT: axis i0 < s0: parallel
// CHECK-NEXT: axis i1 < 8: parallel, vectors
// CHECK-NEXT: in0: f32[s0, 8], strides [1, s0]
// CHECK-NEXT: in1: f32[8]
// CHECK-NEXT: out0: f32[s0, 8]
// CHECK-NEXT: e0: f32 = load in0[s0*i1 + i0], stride s0
// CHECK-NEXT: e1: f32 = load in1[i1], stride 1
// CHECK-NEXT: e2: f32 = add(e0, e1)
// CHECK-NEXT: store out0[8*i0 + i1] = e2, stride 1
func.func private @strides(%x: !mt, %bias: !row) -> !m attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.broadcast_in_dim %bias, [1] : !row -> !m
  %1 = thunder.prims.add %x, %0 : (!mt, !m) -> !m
  return %1 : !m
}

// CHECK-LABEL: kernel other_axis on cpu
// CHECK: schedule {style = "elementwise", axis = 0, chunk = 64, lanes = 4}
// CHECK: axis i0 < s0: parallel, vectors
// CHECK: axis i1 < 8: parallel
// CHECK: e0: f32 = load in0[s0*i1 + i0], stride 1
// CHECK: store out0[8*i0 + i1] = e1, stride 8
func.func private @other_axis(%x: !mt) -> !m attributes {thunder.executor = "cpu",
    thunder.schedule = {style = "elementwise", axis = 0, lanes = 4, chunk = 64}} {
  %0 = thunder.prims.neg %x : (!mt) -> !m
  return %0 : !m
}

// CHECK-LABEL: kernel two_passes on cpu
// CHECK: axis i0 < s0: parallel
// CHECK: axis i1 < 8: reduced, vectors
// CHECK: passes 2
// CHECK: e0: f32 = load in0[8*i0 + i1], stride 1
// CHECK: e1: f32 = amax(e0) over i1, in pass 1
// CHECK: e2: f32 = sub(e0, e1)
// CHECK: store out0[8*i0 + i1] = e2, stride 1, in pass 2
func.func private @two_passes(%x: !m) -> !m attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.amax %x, [1] : !m -> !rows
  %1 = thunder.prims.broadcast_in_dim %0, [0] : !rows -> !m
  %2 = thunder.prims.sub %x, %1 : !m
  return %2 : !m
}

// CHECK-LABEL: kernel gather on cpu
// CHECK: axis i0 < s0: parallel, vectors
// CHECK: e0: i64 = load in1[i0], stride 1
// CHECK: e1: i64 = index e0 < 8, checked
// CHECK: e2: f32 = load in0[e1], stride irregular
// CHECK: store out0[i0] = e4, stride 1
func.func private @gather(%table: !row, %ids: !ids) -> !rows attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.index %table[%ids] dims [-1] check select : (!row, !ids) -> !rows
  return %0 : !rows
}

// CHECK-LABEL: kernel cat on cpu
// CHECK: axis i0 < s0: parallel
// CHECK: axis i1 < 16: parallel, vectors
// CHECK: e0: f32 = load in0[8*i0 + i1], stride 1
// CHECK: e1: f32 = load in1[8*i0 + i1 - 8], stride 1
// CHECK: e2: f32 = e0 if -i1 + 7 >= 0 else e1
// CHECK: store out0[16*i0 + i1] = e2, stride 1
func.func private @cat(%x: !m, %y: !m) -> !wide attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.cat %x, %y dim 1 : (!m, !m) -> !wide
  return %0 : !wide
}

// The rows of the pieces are one axis with their columns, but only the row picks the piece.
// CHECK-LABEL: kernel cat_of_whole_rows on cpu
// CHECK: e2: f32 = e0 if -i0 + 2 >= 0 else e1
func.func private @cat_of_whole_rows(%x: !thunder.tensor<[24], f32>, %y: !thunder.tensor<[24], f32>,
                                     %scale: !thunder.tensor<[6, 8], f32, strides [1, 0]>)
    -> !thunder.tensor<[6, 8], f32> attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.cat %x, %y dim 0 : (!thunder.tensor<[24], f32>, !thunder.tensor<[24], f32>) -> !thunder.tensor<[48], f32>
  %1 = thunder.prims.reshape %0 : !thunder.tensor<[48], f32> -> !thunder.tensor<[6, 8], f32>
  %2 = thunder.prims.mul %1, %scale : (!thunder.tensor<[6, 8], f32>, !thunder.tensor<[6, 8], f32, strides [1, 0]>) -> !thunder.tensor<[6, 8], f32>
  return %2 : !thunder.tensor<[6, 8], f32>
}

// CHECK-LABEL: kernel scan_in_place on cpu
// CHECK: axis i0 < s0: serial
// CHECK: axis i1 < 8: parallel, vectors
// CHECK: e0: f32 = load in0[8*i0 + i1], stride 1
// CHECK: e1: f32 = scan add(e0) along i0
// CHECK: store out0[8*i0 + i1] = e1, stride 1, over in0
func.func private @scan_in_place(%x: !m) -> !m attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.scan %x dim 0 combine "add" : !m -> !m
  %1 = thunder.prims.copy_ %0 into %x : !m -> !m
  return %1 : !m
}

// CHECK-LABEL: kernel streaming on nvvm
// CHECK: schedule {style = "rows", streaming = 1, threads = 32}
// CHECK: axis i0 < s0: parallel
// CHECK: axis i1 < 8: reduced, vectors
// CHECK: passes 1
// CHECK: e0: f32 = load in0[8*i0 + i1], stride 1
// CHECK: e1: f32 = amax(e0) over i1, in pass 1
// CHECK: e4: f32 = sum(e0) over i1, streaming exponentials about e1, in pass 1
// CHECK: store out0[i0] = e4, stride 0
func.func private @streaming(%x: !m) -> !rows attributes {thunder.executor = "nvvm",
    thunder.schedule = {style = "rows", threads = 32, streaming = 1}} {
  %0 = thunder.prims.amax %x, [1] : !m -> !rows
  %1 = thunder.prims.broadcast_in_dim %0, [0] : !rows -> !m
  %2 = thunder.prims.sub %x, %1 : !m
  %3 = thunder.prims.exp %2 : !m
  %4 = thunder.prims.sum %3, [1] : !m -> !rows
  return %4 : !rows
}
