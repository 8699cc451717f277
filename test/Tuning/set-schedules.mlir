// RUN: thunder-opt %s --thunder-pipeline='until=schedule schedules={cpuFusion1 = {style = "elementwise", lanes = 2, chunk = 16}}' -o %t
// RUN: thunder-translate --to-plan --region=cpuFusion1 %t | FileCheck %s
// CHECK: kernel cpuFusion0 on cpu, launched as cpuFusion0, cpuFusion1
// CHECK-NEXT: schedule {style = "elementwise", chunk = 16, lanes = 2}

// RUN: not thunder-opt %t --thunder-set-schedules='schedules={cpuFusion7 = {}}' 2>&1 | FileCheck %s --check-prefix=LABEL
// LABEL: a schedule is given for "cpuFusion7", but the kernels are cpuFusion0, cpuFusion1
// RUN: not thunder-opt %t --thunder-set-schedules='schedules={cpuFusion0 = {style = "elementwise", lane = 2}}' 2>&1 | FileCheck %s --check-prefix=KEY
// KEY: the unknown key 'lane'
// RUN: not thunder-opt %t --thunder-set-schedules='schedules={cpuFusion0 = {style = "elementwise"}, cpuFusion1 = {style = "rows"}}' 2>&1 | FileCheck %s --check-prefix=TWINS
// TWINS: serves both "cpuFusion0" and "cpuFusion1", whose schedules differ
// RUN: not thunder-opt %t --thunder-cpu-lower --thunder-set-schedules='schedules={cpuFusion0 = {style = "elementwise"}}' 2>&1 | FileCheck %s --check-prefix=LATE
// LATE: has been lowered, so its schedule cannot change
// RUN: not thunder-opt %t --thunder-set-schedules='schedules=7' 2>&1 | FileCheck %s --check-prefix=TEXT
// TEXT: schedules must be a dictionary by kernels' labels
// RUN: not thunder-translate --to-plan --region=cpuFusion7 %t 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: the module has no kernel 'cpuFusion7'; it has cpuFusion0, cpuFusion1
// RUN: thunder-opt %s --thunder-pipeline=until=fuse | not thunder-translate --to-plan 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: kernels have plans from the stage 'outline' on

!v = !thunder.tensor<[64], f32>
func.func @twins(%x: !v) -> !v {
  %0 = thunder.aten.tanh(%x) : (!v) -> !v
  %1 = thunder.call "aten::erfinv"(%0) : (!v) -> !v
  %2 = thunder.aten.tanh(%1) : (!v) -> !v
  return %2 : !v
}
