// RUN: thunder-opt %s -split-input-file -verify-diagnostics

// expected-error @+1 {{'f24' is not a dtype}}
func.func private @unknown_dtype(!thunder.tensor<[4], f24>)

// -----

// expected-error @+1 {{'x' is neither a symbol such as s0 or n0}}
func.func private @unknown_symbol(!thunder.tensor<[x], f32>)

// -----

// expected-error @+1 {{expected a number or a symbol such as s0}}
func.func private @missing_factor(!thunder.tensor<[s0 * ], f32>)

// -----

// expected-error @+1 {{size does not fit in 64 bits}}
func.func private @huge_size(!thunder.tensor<[9223372036854775808], f32>)

// -----

// expected-error @+1 {{tensor of sizes [4294967296, 4294967296] is too large}}
func.func private @huge_tensor(!thunder.tensor<[4294967296, 4294967296], f32>)

// -----

// expected-error @+1 {{tensor has the negative size or stride -1}}
func.func private @negative_size(!thunder.tensor<[-1], f32>)

// -----

// expected-error @+1 {{tensor of rank 2 has 1 strides}}
func.func private @too_few_strides(!thunder.tensor<[4, 8], f32, strides [1]>)

// -----

// expected-error @+1 {{'cuda:x' is not a device}}
func.func private @bad_device(!thunder.tensor<[4], f32, "cuda:x">)

// -----

// expected-error @+1 {{tensor has rank 65; the limit is 64}}
func.func private @high_rank(!thunder.tensor<[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1], f32>)

// -----

// expected-error @+1 {{size expression is nested deeper than 32}}
func.func private @deep_expression(!thunder.tensor<[max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, max(0, n0)))))))))))))))))))))))))))))))))], f32>)

// -----

// expected-error @+1 {{needs a string for "thunder.executor"}}
func.func private @executor_is_no_string() attributes {thunder.executor = 1}

// -----

// expected-error @+1 {{needs a dictionary of integers for "thunder.hints"}}
func.func private @hint_is_no_integer() attributes {thunder.hints = {s0 = "many"}}

// -----

// expected-error @+1 {{needs a string as the name of argument 0}}
func.func private @name_is_no_string(!thunder.float {thunder.name = 1})
