// RUN: thunder-opt %s -split-input-file -verify-diagnostics

!f32 = !thunder.tensor<[], f32>
func.func @keyword_only_by_position(%x: !f32) {
  // expected-error @+1 {{has 3 positional arguments, but takes at most 2}}
  %0 = thunder.aten.add.Tensor(%x, 1, 2) : (!f32) -> !f32
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func @unknown_keyword(%x: !f32) {
  // expected-error @+1 {{has no parameter 'fast'}}
  %0 = thunder.aten.neg(%x, fast = true) : (!f32) -> !f32
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func @given_twice(%x: !f32) {
  // expected-error @+1 {{is given 'self' by position and by keyword}}
  %0 = thunder.aten.neg(%x, self = 1) : (!f32) -> !f32
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func @missing_argument(%x: !f32) {
  // expected-error @+1 {{lacks the argument 'other'}}
  %0 = thunder.aten.mul.Tensor(%x) : (!f32) -> !f32
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
!f32_1 = !thunder.tensor<[1], f32>
func.func @float_for_int(%x: !f32) {
  // expected-error @+1 {{needs a value of type int for 'dim'}}
  %0 = thunder.aten.unsqueeze(%x, 0.5) : (!f32) -> !f32_1
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func @tensor_for_scalar(%x: !f32) {
  // expected-error @+1 {{needs a value of type Scalar for 'other'}}
  %0 = thunder.aten.mul.Scalar(%x, %x) : (!f32, !f32) -> !f32
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
!f32_1 = !thunder.tensor<[1], f32>
func.func @item_for_list(%x: !f32) {
  // expected-error @+1 {{needs a value of type SymInt[] for 'size'}}
  %0 = thunder.aten.view(%x, 1) : (!f32) -> !f32_1
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
!f32_1 = !thunder.tensor<[1], f32>
func.func @wrong_item(%x: !f32) {
  // expected-error @+1 {{needs a value of type SymInt[] for 'size'}}
  %0 = thunder.aten.view(%x, [none]) : (!f32) -> !f32_1
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func @wrong_option(%x: !f32) {
  // expected-error @+1 {{needs a value of type ScalarType? for 'dtype'}}
  %0 = thunder.aten.sum(%x, dtype = layout<strided>) : (!f32) -> !f32
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
!f32_4 = !thunder.tensor<[4], f32>
func.func @too_few_results(%x: !f32_4) {
  // expected-error @+1 {{has 1 results, but needs 2}}
  %0 = thunder.aten.max.dim(%x, 0) : (!f32_4) -> !f32
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func @number_as_result(%x: !f32) {
  // expected-error @+1 {{returns tensors, not '!thunder.float'}}
  %0 = thunder.aten.neg(%x) : (!f32) -> !thunder.float
  return
}
