// RUN: thunder-opt %s --thunder-pipeline=executors=torch -o %t.mlir
// RUN: thunder-translate %t.mlir --to-trace | FileCheck %s --check-prefix=TRACE
// RUN: thunder-translate %t.mlir --to-program -o %t.program
// RUN: grep -c "aten::cumsum" %t.program

// RUN: not thunder-translate %s 2>&1 | FileCheck %s --check-prefix=NO-TARGET
// RUN: echo "func.func @f(" | not thunder-translate --to-trace -o %t.bad 2>&1 \
// RUN:   | FileCheck %s --check-prefix=MALFORMED
// RUN: not test -e %t.bad

// TRACE: t0 = torch.ops.aten.cumsum(arg0, 0)
// NO-TARGET: must be specified at least once
// MALFORMED: <stdin>:1:{{[0-9]+}}: error:

!x = !thunder.tensor<[4], f32>

func.func @computation(%x: !x) -> !x {
  %0 = thunder.call "aten::cumsum"(%x, 0) : (!x) -> !x
  return %0 : !x
}
