// Under the emulator, nvvm gets the prims that it would get for CUDA tensors.

// RUN: env THUNDER_EMULATE_GPU=1 thunder-opt %s --thunder-pipeline='executors=nvvm emulate=true until=decompose' \
// RUN:   | FileCheck %s --check-prefix=CUDA
// RUN: thunder-opt %s --thunder-pipeline='executors=cpu emulate=true until=decompose' \
// RUN:   | FileCheck %s --check-prefix=CPU

// CUDA: prims.full 0.25
// CUDA: prims.mul
//  CPU: prims.div

!x = !thunder.tensor<[8], f32>

func.func @divide_by_a_number(%x: !x) -> !x {
  %0 = thunder.aten.div.Tensor(%x, 4.0) : (!x) -> !x
  return %0 : !x
}
