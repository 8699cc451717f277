// RUN: thunder-opt %s -split-input-file -verify-diagnostics

func.func @unknown_word() {
  // expected-error @+1 {{'maybe' is not an argument}}
  thunder.call "f"(maybe) : () -> ()
  return
}

// -----

func.func @huge_integer() {
  // expected-error @+1 {{integer does not fit in 64 bits}}
  thunder.call "f"(9223372036854775808) : () -> ()
  return
}

// -----

func.func @complex_of_integers() {
  // expected-error @+1 {{a complex number consists of two floats}}
  thunder.call "f"(complex<0, 1>) : () -> ()
  return
}

// -----

func.func @unknown_option() {
  // expected-error @+1 {{'ragged' is not a layout}}
  thunder.call "f"(layout<ragged>) : () -> ()
  return
}

// -----

func.func @deep_list() {
  // expected-error @+1 {{lists are nested deeper than 16}}
  thunder.call "f"([[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]) : () -> ()
  return
}

// -----

func.func @positional_after_keyword() {
  // expected-error @+1 {{positional argument follows a keyword}}
  thunder.call "f"(a = 1, 2) : () -> ()
  return
}

// -----

func.func @repeated_keyword() {
  // expected-error @+1 {{repeats the keyword 'a'}}
  thunder.call "f"(a = 1, a = 2) : () -> ()
  return
}

// -----

func.func @foreign_result() {
  // expected-error @+1 {{cannot return 'i32'}}
  %0 = thunder.call "f"() : () -> i32
  return
}

// -----

func.func @keyword_without_argument() {
  // expected-error @+1 {{has more keywords than arguments}}
  "thunder.call"() {target = "f", args = [], keywords = ["a"]} : () -> ()
  return
}

// -----

func.func @keyword_is_no_identifier() {
  // expected-error @+1 {{has the keyword 'a b', which is no identifier}}
  "thunder.call"() {target = "f", args = [1], keywords = ["a b"]} : () -> ()
  return
}

// -----

func.func @foreign_argument() {
  // expected-error @+1 {{cannot take 1 : i32 as an argument}}
  "thunder.call"() {target = "f", args = [1 : i32], keywords = []} : () -> ()
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func @operand_out_of_order(%x: !f32) {
  // expected-error @+1 {{names operand 1 out of order}}
  "thunder.call"(%x) {target = "f", args = [#thunder.operand<1>], keywords = []} : (!f32) -> ()
  return
}

// -----

!f32 = !thunder.tensor<[], f32>
func.func @unnamed_operand(%x: !f32) {
  // expected-error @+1 {{has 1 operands, but names 0}}
  "thunder.call"(%x) {target = "f", args = [], keywords = []} : (!f32) -> ()
  return
}
