// RUN: thunder-opt %s --cse --canonicalize -o %t && FileCheck %s < %t
// RUN: thunder-opt --help | FileCheck %s --check-prefix=HELP
// RUN: not thunder-opt %t.missing 2>&1 | FileCheck %s --check-prefix=MISSING
// RUN: not thunder-opt %s --no-such-pass 2>&1 | FileCheck %s --check-prefix=FLAG

// HELP: --thunder-pipeline
// MISSING: cannot open input file
// FLAG: Unknown command line argument '--no-such-pass'

!x = !thunder.tensor<[4], f32>

// CHECK-LABEL: @upstream_passes_apply
//  CHECK-NEXT: %[[E:.*]] = thunder.prims.exp
//  CHECK-NEXT: return %[[E]], %[[E]]
func.func @upstream_passes_apply(%x: !x) -> (!x, !x) {
  %0 = "thunder.prims.exp"(%x) : (!x) -> !x
  %1 = "thunder.prims.exp"(%x) : (!x) -> !x
  return %0, %1 : !x, !x
}
