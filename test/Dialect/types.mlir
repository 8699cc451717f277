// RUN: thunder-opt %s | thunder-opt | FileCheck %s
// RUN: thunder-opt %s --mlir-print-op-generic | thunder-opt | FileCheck %s

// CHECK-LABEL: @zero_dim(
// CHECK-SAME: !thunder.tensor<[], bool>)
func.func private @zero_dim(!thunder.tensor<[], bool>)

// CHECK-LABEL: @device_and_strides(
// CHECK-SAME: !thunder.tensor<[s0, 8], bf16, "cuda:0", strides [1, s0]>)
func.func private @device_and_strides(!thunder.tensor<[s0, 8], bf16, "cuda:0", strides [1, s0]>)

// CHECK-LABEL: @defaults_are_left_out(
// CHECK-SAME: !thunder.tensor<[s0, s1], f32>)
func.func private @defaults_are_left_out(!thunder.tensor<[s0, s1], f32, "cpu", strides [s1, 1]>)

// CHECK-LABEL: @dtype_that_kernels_lack(
// CHECK-SAME: !thunder.tensor<[4], f8_e4m3fn>)
func.func private @dtype_that_kernels_lack(!thunder.tensor<[4], f8_e4m3fn>)

// CHECK-LABEL: @sizes_are_canonical(
// CHECK-SAME: !thunder.tensor<[2*s0*s1 + 1, 2*s0], i64>)
func.func private @sizes_are_canonical(!thunder.tensor<[1 + s1*s0 + s0*s1, floordiv(4*s0, 2)], i64>)

// CHECK-LABEL: @size_functions(
// CHECK-SAME: !thunder.tensor<[floordiv(s0, 2), mod(s0, 3), max(0, n0), min(4, s0)], u8>)
func.func private @size_functions(!thunder.tensor<[floordiv(s0, 2), mod(s0, 3), max(0, n0), min(4, s0)], u8>)

// CHECK-LABEL: @int(
// CHECK-SAME: !thunder.int<-n0 + 3>)
func.func private @int(!thunder.int<-n0 + 3>)

// CHECK-LABEL: @float(
// CHECK-SAME: !thunder.float)
func.func private @float(!thunder.float)

// CHECK-LABEL: @bool(
// CHECK-SAME: !thunder.bool)
func.func private @bool(!thunder.bool)

// CHECK-LABEL: @object(
// CHECK-SAME: !thunder.object)
func.func private @object(!thunder.object)

// CHECK-LABEL: @kernel(
// CHECK-SAME: <function = "rows", tasks = s0, grain = 4, scratch = 0>
// CHECK-SAME: symbols [s0] workspace 8*s0 overwrites [0, 1]>
func.func private @kernel() attributes {thunder.kernel = #thunder.kernel<
    [#thunder.phase<function = "rows", tasks = s0, grain = 4, scratch = 0>]
    symbols [s0] workspace 8*s0 overwrites [0, 1]>}
