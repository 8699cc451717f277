// The kernels that the emulator's tests run are also valid PTX, and spill nothing.

// REQUIRES: cuda-tools

// DEFINE: %{arch} = sm_80
// DEFINE: %{read} = sed '/from here on need sm_90/q'
// DEFINE: %{assemble} = %{read} %S/../Unit/Inputs/GpuKernels.mlir | thunder-opt --thunder-gpu-to-nvvm \
// DEFINE:     --thunder-gpu-link="arch=%{arch} threads=2" | %print-ptx > %t.ptx \
// DEFINE:   && ptxas -v --warn-on-spills --warning-as-error -arch %{arch} %t.ptx -o %t.cubin 2>&1 \
// DEFINE:   | FileCheck %s -DARCH=%{arch}

// RUN: %{assemble}
// REDEFINE: %{arch} = sm_90
// REDEFINE: %{read} = cat
// RUN: %{assemble}
// REDEFINE: %{arch} = sm_100
// RUN: %{assemble}

// CHECK: Compiling entry function 'block_sum' for '[[ARCH]]'
// CHECK: 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
