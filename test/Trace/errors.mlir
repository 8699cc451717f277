// RUN: split-file %s %t
// RUN: not thunder-translate --to-trace %t/foreign.mlir 2>&1 | FileCheck %s --check-prefix=FOREIGN
// RUN: not thunder-translate --to-trace %t/private.mlir 2>&1 | FileCheck %s --check-prefix=PRIVATE

// FOREIGN: foreign.mlir:2:3: error: 'func.call' op cannot be printed as Python
// PRIVATE: error: the module has no public function to print

//--- foreign.mlir
func.func @computation() {
  call @computation() : () -> ()
  return
}

//--- private.mlir
func.func private @kernel()
