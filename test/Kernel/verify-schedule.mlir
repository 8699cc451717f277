// RUN: thunder-opt %s -split-input-file -verify-diagnostics

// expected-error @+1 {{the unknown key 'lane'; the keys of the style "rows" are axis, lanes, tail_lanes, chunk, parts, bypass}}
func.func private @misspelt() attributes {thunder.executor = "cpu", thunder.schedule = {style = "rows", lane = 8}}

// -----

// expected-error @+1 {{the unknown key 'threads'}}
func.func private @of_the_gpu() attributes {thunder.executor = "cpu", thunder.schedule = {style = "rows", threads = 128}}

// -----

// expected-error @+1 {{the unknown key 'chunk'; the keys of the style "serial" are threads}}
func.func private @of_the_cpu() attributes {thunder.executor = "nvvm", thunder.schedule = {style = "serial", chunk = 8}}

// -----

// expected-error @+1 {{the key 'depth', which the style "elementwise" does not use; its keys are axis,}}
func.func private @of_another_style() attributes {thunder.executor = "cpu", thunder.schedule = {style = "elementwise", depth = 8}}

// -----

// expected-error @+1 {{the unknown style "dots"; its executor's styles are elementwise, tiles, rows, columns, serial, sorted}}
func.func private @unknown_style() attributes {thunder.executor = "nvvm", thunder.schedule = {style = "dots"}}

// -----

// expected-error @+1 {{has a schedule with no 'style'}}
func.func private @no_style() attributes {thunder.executor = "cpu", thunder.schedule = {stile = "rows"}}

// -----

// expected-error @+1 {{with no 'threads'; it must be an integer from 32 to 1024}}
func.func private @missing() attributes {thunder.executor = "nvvm", thunder.schedule = {style = "serial"}}

// -----

// expected-error @+1 {{whose 'lanes' is "8"; it must be a power of two from 1 to 64}}
func.func private @text() attributes {thunder.executor = "cpu", thunder.schedule = {style = "rows", lanes = "8"}}

// -----

// expected-error @+1 {{whose 'lanes' is 12}}
func.func private @odd() attributes {thunder.executor = "cpu", thunder.schedule = {style = "rows", lanes = 12}}

// -----

// expected-error @+1 {{whose 'chunk' is -1 : i8; it must be an integer from 1 to 1048576}}
func.func private @negative() attributes {thunder.executor = "cpu", thunder.schedule = {style = "rows", chunk = -1 : i8}}

// -----

// expected-error @+1 {{whose 'chunk' is 4294967304}}
func.func private @wraps() attributes {thunder.executor = "cpu", thunder.schedule = {style = "rows", chunk = 4294967304}}

// -----

// expected-error @+1 {{needs a dictionary for thunder.schedule, not "rows"}}
func.func private @bare() attributes {thunder.executor = "cpu", thunder.schedule = "rows"}

// -----

// expected-error @+1 {{cannot have a thunder.schedule, which belongs on a region or on a function with a thunder.executor}}
func.func private @no_kernel() attributes {thunder.schedule = {style = "rows"}}

// -----

!v = !thunder.tensor<[64], f32>
func.func @on_a_region(%x: !v) -> !v {
  // expected-error @+1 {{the unknown key 'lane'}}
  %0 = thunder.region "cpuFusion0" on "cpu"(%x) {thunder.schedule = {style = "elementwise", lane = 8}} : (!v) -> !v {
  ^bb0(%a: !v):
    %1 = thunder.prims.neg %a : !v
    thunder.yield %1 : !v
  }
  return %0 : !v
}

// -----

func.func private @of_another_project() attributes {thunder.executor = "theirs", thunder.schedule = {waves = [1, 2]}}
func.func private @spelled_out() attributes {thunder.executor = "cpu", thunder.schedule = {style = "elementwise", parts = 1}}
