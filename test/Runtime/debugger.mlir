// gdb neither waits for a file that is only in memory, nor loses the kernel's name or its callers.

// REQUIRES: gdb

// RUN: thunder-run %s --save %t
// LeakSanitizer does not work under a debugger.
// RUN: env LSAN_OPTIONS=detect_leaks=0 timeout 120 \
// RUN:   gdb -nx -batch -ex 'set auto-solib-add off' -ex 'set breakpoint pending on' \
// RUN:   -ex 'tbreak main' -ex run -ex 'sharedlibrary libThunderRuntime' \
// RUN:   -ex 'tbreak cpuFusion0_phase0' -ex continue -ex backtrace -ex continue \
// RUN:   --args thunder-run %t --random-inputs | FileCheck %s

// CHECK: #0 {{.*}} cpuFusion0_phase0
// CHECK: #{{.*}} main
// CHECK: exited normally

!x = !thunder.tensor<[64], f32>
func.func @computation(%x: !x) -> !x {
  %0 = thunder.prims.neg %x : !x
  return %0 : !x
}
