// RUN: thunder-opt %s -split-input-file -verify-diagnostics

!i64_2 = !thunder.tensor<[2], i64>
func.func @sparse_constant() {
  // expected-error @+1 {{needs dense integer or float elements}}
  %0 = thunder.constant sparse<[[0]], [1]> : vector<2xi64> -> !i64_2
  return
}

// -----

!i64_4 = !thunder.tensor<[4], i64>
func.func @short_constant() {
  // expected-error @+1 {{which does not fill}}
  %0 = thunder.constant dense<1> : vector<2xi64> -> !i64_4
  return
}

// -----

!f32_4_column = !thunder.tensor<[4], f32, strides [8]>
func.func @strided_constant() {
  // expected-error @+1 {{must be contiguous}}
  %0 = thunder.constant dense<1.0> : vector<4xf32> -> !f32_4_column
  return
}

// -----

func.func @unknown_callee() {
  // expected-error @+1 {{names @missing, which is no function with a body}}
  thunder.launch "k" @missing() : () -> ()
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func @region_without_arguments(%x: !f32) {
  // expected-error @+1 {{has block arguments that differ from its operands}}
  thunder.region "k" on "cpu"(%x) : (!f32) -> () {
    thunder.yield
  }
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func @region_yields_too_little() {
  // expected-error @+1 {{must end by yielding values of its result types}}
  %0 = thunder.region "k" on "cpu"() : () -> !f32 {
    thunder.yield
  }
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func private @outlined() attributes {thunder.executor = "cpu"} {
  return
}
func.func @launch_of_another_type(%x: !f32) {
  // expected-error @+1 {{does not match its callee's type}}
  thunder.launch "k" @outlined(%x) : (!f32) -> ()
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func @use_after_free(%x: !f32) {
  // expected-error @+1 {{frees a value that is still needed}}
  thunder.free %x : !f32
  // expected-note @+1 {{used here}}
  %0 = thunder.prims.neg %x : !f32
  return
}
