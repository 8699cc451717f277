// RUN: thunder-opt %s --split-input-file --thunder-apply-edit --verify-diagnostics | FileCheck %s

!x = !thunder.tensor<[4, 8], f32>
!turned = !thunder.tensor<[4, 8], f32, strides [1, 4]>

// CHECK-NOT: @edit
// CHECK-NOT: @dropped
// CHECK: func.func private @kept
// CHECK: func.func @a_call_goes_between_lines(%[[X:.*]]: {{.*}} {thunder.name = "x"})
// CHECK-NEXT: %[[NEW:.*]] = thunder.callback "new"(%[[X]]) ordered
// CHECK-NEXT: %[[COPY:.*]] = thunder.prims.clone %[[NEW]]
// CHECK-NEXT: %[[KEPT:.*]] = thunder.launch "cpuFusion1" @kept(%[[COPY]])
// CHECK-NEXT: %[[CALL:.*]] = thunder.call "aten::atan2"(%[[NEW]], %[[KEPT]])
// CHECK-NEXT: return %[[CALL]]
func.func private @edit(%x: !x) -> !x attributes {thunder.edits = @a_call_goes_between_lines} {
  %0 = thunder.callback "new"(%x) ordered : (!x) -> !turned
  %1 = thunder.call "thunder::line"(1, %0) : (!turned) -> !x
  %2 = thunder.call "thunder::line"(2, %0, %1) : (!turned, !x) -> !x
  return %2 : !x
}
func.func private @dropped(%x: !x) -> !x attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.sin %x : !x
  return %0 : !x
}
func.func private @kept(%x: !x) -> !x attributes {thunder.executor = "cpu"} {
  %0 = thunder.prims.cos %x : !x
  return %0 : !x
}
func.func @a_call_goes_between_lines(%x: !x {thunder.name = "x"}) -> !x {
  %0 = thunder.launch "cpuFusion0" @dropped(%x) : (!x) -> !x
  thunder.free %x : !x
  %1 = thunder.launch "cpuFusion1" @kept(%0) : (!x) -> !x
  %2 = thunder.call "aten::atan2"(%0, %1) : (!x, !x) -> !x
  return %2 : !x
}

// -----

!x = !thunder.tensor<[4], f32>
!wide = !thunder.tensor<[4], f64>
func.func private @edit(%x: !wide) -> !x attributes {thunder.edits = @another_dtype} {
  %0 = thunder.call "thunder::line"(0, %x) : (!wide) -> !x
  return %0 : !x
}
func.func @another_dtype(%x: !x) -> !x {
  // expected-error @below {{the edit gives '!thunder.tensor<[4], f64>' to a line that takes}}
  %0 = thunder.prims.sin %x : !x
  return %0 : !x
}

// -----

!x = !thunder.tensor<[4], f32>
func.func private @edit(%x: !x) -> !x attributes {thunder.edits = @no_such_line} {
  // expected-error @below {{must name one of the graph's 0 lines}}
  %0 = thunder.call "thunder::line"(0, %x) : (!x) -> !x
  return %0 : !x
}
func.func @no_such_line(%x: !x) -> !x {
  return %x : !x
}

// -----

!x = !thunder.tensor<[4], f32>
func.func private @edit(%x: !x) -> !x attributes {thunder.edits = @missing_operand} {
  // expected-error @below {{leaves out an operand that is no number}}
  %0 = thunder.call "thunder::line"(0, none) : () -> !x
  return %0 : !x
}
func.func @missing_operand(%x: !x) -> !x {
  %0 = thunder.prims.sin %x : !x
  return %0 : !x
}

// -----

!x = !thunder.tensor<[4], f32>
func.func private @edit(%x: !x) -> !x attributes {thunder.edits = @more_operands} {
  // expected-error @below {{differs from its line in its operands or its results}}
  %0 = thunder.call "thunder::line"(0, %x, %x) : (!x, !x) -> !x
  return %0 : !x
}
func.func @more_operands(%x: !x) -> !x {
  %0 = thunder.prims.sin %x : !x
  return %0 : !x
}

// -----

// expected-error @below {{must edit a graph with as many inputs and results as its own}}
func.func private @edit() attributes {thunder.edits = @absent} {
  return
}
