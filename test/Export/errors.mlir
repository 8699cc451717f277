// RUN: rm -rf %t && split-file --leading-lines %s %t
// RUN: not thunder-translate --to-program %t/no-graph 2>&1 | FileCheck %t/no-graph
// RUN: not thunder-translate --to-program %t/prim-outside-a-region 2>&1 | FileCheck %t/prim-outside-a-region
// RUN: not thunder-translate --to-program %t/unknown-scalar-function 2>&1 | FileCheck %t/unknown-scalar-function
// RUN: not thunder-translate --to-program %t/symbol-only-within-an-expression 2>&1 | FileCheck %t/symbol-only-within-an-expression
// RUN: not thunder-translate --to-program %t/call-that-does-not-bind 2>&1 | FileCheck %t/call-that-does-not-bind
// RUN: not thunder-translate --to-program %t/view-that-needs-a-copy 2>&1 | FileCheck %t/view-that-needs-a-copy
// RUN: not thunder-translate --to-program %t/base-freed-too-early 2>&1 | FileCheck %t/base-freed-too-early
// RUN: not thunder-translate --to-program %t/kernel-without-machine-code 2>&1 | FileCheck %t/kernel-without-machine-code
// RUN: not thunder-translate --to-program %t/kernel-on-a-number 2>&1 | FileCheck %t/kernel-on-a-number
// RUN: not thunder-translate --to-program %t/huge-constant 2>&1 | FileCheck %t/huge-constant

//--- no-graph
// CHECK: :[[@LINE+1]]:{{.*}} a program needs exactly one public function, but the module has 0
module {}

//--- prim-outside-a-region
!x = !thunder.tensor<[2], f32>
func.func @prim_outside_a_region(%x: !x) -> !x {
  // CHECK: :[[@LINE+1]]:{{.*}} cannot be part of a program; run thunder-pipeline first
  %y = thunder.prims.neg %x : !x
  return %y : !x
}

//--- unknown-scalar-function
func.func @unknown_scalar_function() {
  // CHECK: :[[@LINE+1]]:{{.*}} the runtime has no scalar function 'matmul'
  %y = thunder.scalar "matmul"(1, 2) : () -> !thunder.float
  return
}

//--- symbol-only-within-an-expression
func.func @symbol_only_within_an_expression(%n: !thunder.int<2*s0>) {
  // CHECK: :[[@LINE+1]]:{{.*}} the symbol s0 is needed here
  %half = thunder.size : !thunder.int<s0>
  return
}

//--- call-that-does-not-bind
!x = !thunder.tensor<[4], f32>
func.func @call_that_does_not_bind(%x: !x) {
  %found = thunder.call "aten::nonzero"(%x) : (!x) -> !thunder.tensor<[s0, 1], i64>
  // CHECK: :[[@LINE+1]]:{{.*}} the symbol s0 is needed here
  %count = thunder.size : !thunder.int<s0>
  return
}

//--- view-that-needs-a-copy
!x = !thunder.tensor<[2, 3], f32>
!t = !thunder.tensor<[3, 2], f32>
func.func @view_that_needs_a_copy(%x: !x) -> !t {
  // CHECK: :[[@LINE+1]]:{{.*}} cannot share its operand's storage at the strides of its type
  %t = thunder.prims.transpose %x, [1, 0] : !x -> !t
  return %t : !t
}

//--- base-freed-too-early
!x = !thunder.tensor<[2, 2], f32>
!flat = !thunder.tensor<[4], f32>
func.func @base_freed_too_early(%x: !x) -> !x {
  %flat = thunder.prims.reshape %x : !x -> !flat
  thunder.free %x : !x
  // CHECK: :[[@LINE+1]]:{{.*}} needs the first tensor of its chain of views, which is freed
  %y = thunder.prims.reshape %flat : !flat -> !x
  return %y : !x
}

//--- kernel-without-machine-code
#kernel = #thunder.kernel<[<function = "f", tasks = 1, grain = 1, scratch = 0>] symbols [] workspace 0 overwrites []>
func.func private @kernel() attributes {thunder.executor = "cpu", thunder.kernel = #kernel} { return }
func.func @kernel_without_machine_code() {
  // CHECK: :[[@LINE+1]]:{{.*}} the module has no thunder.cpu_binary for this kernel
  thunder.launch "cpuFusion0" @kernel() : () -> ()
  return
}

//--- kernel-on-a-number
#kernel = #thunder.kernel<[<function = "f", tasks = 1, grain = 1, scratch = 0>] symbols [] workspace 0 overwrites []>
func.func private @kernel(%x: !thunder.float) attributes {thunder.executor = "cpu", thunder.kernel = #kernel} { return }
func.func @kernel_on_a_number(%x: !thunder.float) {
  // CHECK: :[[@LINE+1]]:{{.*}} a CPU kernel takes and gives only CPU tensors
  thunder.launch "cpuFusion0" @kernel(%x) : (!thunder.float) -> ()
  return
}

//--- huge-constant
func.func @huge_constant() {
  // CHECK: :[[@LINE+1]]:{{.*}} a program's constants may take at most 1 GB
  %zeros = thunder.constant dense<0.0> : vector<1000000000xf32> -> !thunder.tensor<[1000000000], f32>
  return
}
