// RUN: split-file %s %t
// RUN: thunder-opt %t/given.mlir --thunder-pipeline='executors=cpu,nvvm until=schedule' | FileCheck %s --check-prefix=KEPT
// RUN: thunder-opt %t/regions.mlir --thunder-pipeline=until=lower | FileCheck %s --check-prefix=OUTLINED
// RUN: thunder-opt %t/unfit.mlir --thunder-cpu-schedule --thunder-gpu-schedule -split-input-file -verify-diagnostics

// KEPT: @on_the_cpu{{.*}}thunder.schedule = {chunk = 16 : i64, lanes = 2 : i64, style = "elementwise"}
// KEPT: @on_a_gpu{{.*}}thunder.schedule = {steps = 3 : i64, style = "elementwise", threads = 64 : i64}

// Equal regions share a function only if their schedules are equal too.
// OUTLINED: thunder.launch "first" @first(%{{.*}}) :
// OUTLINED: thunder.launch "second" @second
// OUTLINED: @first{{.*}}thunder.schedule = {chunk = 16 : i64, lanes = 2 : i64, style = "elementwise"}
// OUTLINED: vector<2xf32>
// OUTLINED: @second{{.*}}thunder.schedule = {chunk = 2048

//--- given.mlir
!v = !thunder.tensor<[64], f32>
!g = !thunder.tensor<[64], f32, "cuda:0">
func.func private @on_the_cpu(%x: !v) -> !v attributes {thunder.executor = "cpu",
    thunder.schedule = {style = "elementwise", lanes = 2, chunk = 16}} {
  %0 = thunder.prims.neg %x : !v
  return %0 : !v
}
func.func private @on_a_gpu(%x: !g) -> !g attributes {thunder.executor = "nvvm",
    thunder.schedule = {style = "elementwise", threads = 64, steps = 3}} {
  %0 = thunder.prims.neg %x : !g
  return %0 : !g
}

//--- regions.mlir
!v = !thunder.tensor<[64], f32>
func.func @graph(%x: !v) -> !v {
  %0 = thunder.region "first" on "cpu"(%x) {thunder.schedule = {style = "elementwise", lanes = 2, chunk = 16}} : (!v) -> !v {
  ^bb0(%a: !v):
    %1 = thunder.prims.neg %a : !v
    thunder.yield %1 : !v
  }
  %2 = thunder.region "second" on "cpu"(%0) : (!v) -> !v {
  ^bb0(%a: !v):
    %1 = thunder.prims.neg %a : !v
    thunder.yield %1 : !v
  }
  return %2 : !v
}

//--- unfit.mlir
!m = !thunder.tensor<[8, 64], f32>
!v = !thunder.tensor<[8], f32>
// expected-error @+1 {{'axis' must be the last one that is reduced; its axes have the extents [8, 64], and it reduces axis 1}}
func.func private @wrong_axis(%x: !m) -> !v attributes {thunder.executor = "cpu", thunder.schedule = {style = "rows"}} {
  %0 = thunder.prims.sum %x, [1] : !m -> !v
  return %0 : !v
}

// -----

!m = !thunder.tensor<[8, 64], f32>
!v = !thunder.tensor<[8], f32>
// expected-error @+1 {{'parts' needs the style "split_rows"}}
func.func private @idle_key(%x: !m) -> !v attributes {thunder.executor = "cpu", thunder.schedule = {style = "rows", axis = 1, parts = 2}} {
  %0 = thunder.prims.sum %x, [1] : !m -> !v
  return %0 : !v
}

// -----

!v = !thunder.tensor<[64], f32, "cuda:0">
// expected-error @+1 {{cannot be computed by the schedule {style = "rows", threads = 64}: reductions, and nothing else}}
func.func private @wrong_style(%x: !v) -> !v attributes {thunder.executor = "nvvm", thunder.schedule = {style = "rows", threads = 64}} {
  %0 = thunder.prims.neg %x : !v
  return %0 : !v
}
