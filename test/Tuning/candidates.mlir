// RUN: thunder-opt %s --thunder-cpu-schedule='candidates threads=4 vector-bits=256 cache-bytes=33554432' --thunder-gpu-schedule=candidates \
// RUN:   | thunder-translate --to-kernels | tr -d '\\"' | FileCheck %s

!m = !thunder.tensor<[4096, 1024], f32>
!mt = !thunder.tensor<[4096, 1024], f32, strides [1, 4096]>
!w = !thunder.tensor<[1024, 1024], f32>
!columns = !thunder.tensor<[1024], f32>
!g = !thunder.tensor<[4096, 1024], f32, "cuda:0">
!rows = !thunder.tensor<[4096], f32, "cuda:0">

func.func @graph(%x: !m, %t: !mt, %w: !w, %g: !g) {
  %0 = thunder.launch "turn" @turn(%t) : (!mt) -> !m
  %1 = thunder.launch "columns" @columns(%x) : (!m) -> !columns
  %2 = thunder.launch "product" @product(%x, %w) : (!m, !w) -> !m
  %3 = thunder.launch "rows" @rows(%g) : (!g) -> !rows
  return
}

// CHECK: candidates: [
// CHECK-NEXT: {style = elementwise,
// CHECK: {style = tiles, {{.*}} lanes = 8,
// CHECK: {style = tiles, {{.*}} chunk = 32,
// CHECK: reorders: false
func.func private @turn(%x: !mt) -> !m attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.neg %x : (!mt) -> !m
  return %0 : !m
}

// CHECK: candidates: [
// CHECK-NEXT: {style = columns,
// CHECK: {style = split_columns, {{.*}} parts = 16,
// CHECK: reorders: true
func.func private @columns(%x: !m) -> !columns attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.sum %x, [0] : !m -> !columns
  return %0 : !columns
}

// CHECK: candidates: [
// CHECK-DAG: {style = streams,
// CHECK-DAG: {style = panels, {{.*}} lanes = 32, {{.*}}rows = 3,
// CHECK-DAG: {style = panels, {{.*}} column_parts = 4,
// CHECK: schedule: {style = panels, {{.*}} lanes = 16, {{.*}}rows = 6,
func.func private @product(%x: !m, %w: !w) -> !m attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.matmul %x, %w : (!m, !w) -> !m
  return %0 : !m
}

// Another team holds the same row in another number of steps. The given schedule is no candidate.
// CHECK: candidates: [
// CHECK-NEXT: {style = rows, lanes = 4, steps = 8, team = 32, threads = 128}
// CHECK-NEXT: {style = rows, lanes = 4, steps = 2, team = 128, threads = 128}
// CHECK-NOT: steps = 4, team = 64, threads = 128}
// CHECK: device: cuda:0
func.func private @rows(%x: !g) -> !rows attributes {thunder.executor = "nvvm",
    thunder.schedule = {style = "rows", threads = 128, team = 64, lanes = 4, steps = 4}} {
  %0 = thunder.prims.sum %x, [1] : !g -> !rows
  return %0 : !rows
}
