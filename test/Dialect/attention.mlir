// RUN: thunder-opt %s --split-input-file --verify-diagnostics | thunder-opt --split-input-file | FileCheck %s

!q = !thunder.tensor<[1, 2, s0, 8], bf16>
!out = !thunder.tensor<[1, 2, s0, 10], f32>
!f = !thunder.tensor<[], f32>
!i = !thunder.tensor<[], i64>
!b = !thunder.tensor<[], bool>

//      CHECK: thunder.prims.attention %arg0, %arg0, %arg0[%arg1] statistics
// CHECK-SAME:   score {
//      CHECK:   thunder.prims.mul
//      CHECK: } mask {
//      CHECK:   thunder.prims.le
func.func @prim(%q: !q, %scale: !f) -> !out {
  %0 = thunder.prims.attention %q, %q, %q[%scale] statistics : (!q, !q, !q, !f) -> !out score {
  ^bb0(%s: !f, %b: !i, %h: !i, %i: !i, %j: !i, %c: !f):
    %1 = thunder.prims.mul %s, %c : !f
    thunder.yield %1 : !f
  } mask {
  ^bb0(%b: !i, %h: !i, %i: !i, %j: !i, %c: !f):
    %1 = thunder.prims.le %j, %i : (!i, !i) -> !b
    thunder.yield %1 : !b
  }
  return %0 : !out
}

// -----

!q = !thunder.tensor<[1, 2, 4, 8], f32>
!f = !thunder.tensor<[], f32>
!i = !thunder.tensor<[], i64>

func.func @mask_of_integers(%q: !q) -> !q {
  // expected-error @below {{needs a mask that yields one 0-d tensor of bool}}
  %0 = thunder.prims.attention %q, %q, %q : (!q, !q, !q) -> !q score {
  ^bb0(%s: !f, %b: !i, %h: !i, %i: !i, %j: !i):
    thunder.yield %s : !f
  } mask {
  ^bb0(%b: !i, %h: !i, %i: !i, %j: !i):
    thunder.yield %i : !i
  }
  return %0 : !q
}

// -----

!q = !thunder.tensor<[1, 2, 4, 8], f32>
!k = !thunder.tensor<[1, 2, 4, 16], f32>

func.func @other_depth(%q: !q, %k: !k) -> !q {
  // expected-error @below {{needs the sizes [B, H, L, D], [B, H, S, D] and [B, H, S, E]}}
  %0 = thunder.prims.attention %q, %k, %q : (!q, !k, !q) -> !q score {
    thunder.yield
  } mask {
    thunder.yield
  }
  return %0 : !q
}

// -----

!q = !thunder.tensor<[1, 2, 4, 8], f32>

func.func @callback_without_arguments(%q: !q) -> !q {
  // expected-error @below {{needs a score that takes 5 scalars and then what the op captures}}
  %0 = thunder.callback "flex_attention0"(%q, %q, %q) : (!q, !q, !q) -> !q score {
    thunder.yield
  } mask {
    thunder.yield
  }
  return %0 : !q
}

// -----

!q = !thunder.tensor<[1, 2, 4, 8], f32>
!all = !thunder.tensor<[1, 2, 4, 24], f32>

func.func @gradients_without_means(%q: !q) -> !all {
  // expected-error @below {{must first capture a tensor like its query, and one of [B, H, L] in f32}}
  %0 = thunder.prims.attention %q, %q, %q[%q] gradients : (!q, !q, !q, !q) -> !all score {
    thunder.yield
  } mask {
    thunder.yield
  }
  return %0 : !all
}

// -----

!q = !thunder.tensor<[1, 2, 4, 8], f32>
!k = !thunder.tensor<[1, 2, 5, 8], f32>

func.func @gradients_of_other_lengths(%q: !q, %k: !k) -> !q {
  // expected-error @below {{gives gradients, and so needs operands of equal sizes}}
  %0 = thunder.prims.attention %q, %k, %k gradients : (!q, !k, !k) -> !q score {
    thunder.yield
  } mask {
    thunder.yield
  }
  return %0 : !q
}
