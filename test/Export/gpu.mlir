// RUN: rm -rf %t && mkdir %t
// DEFINE: %{export} = thunder-translate --to-program
// DEFINE: %{show} = flatc --json --defaults-json -o %t %S/../../include/thunder/Runtime/Program.fbs --

// RUN: %{export} %s -o %t/cuda.thunder && %{show} %t/cuda.thunder
// RUN: tr -d ' \n' < %t/cuda.json | FileCheck %s --check-prefix=CUDA
// CUDA: phases:[{function:"f",{{.*}}target:"Cuda"}],ptx:"text",cubin:[1,2],

// RUN: sed 's/gpu_ptx/gpu_emulated/; s/cuda:0/cpu/' %s | %{export} -o %t/host.thunder
// RUN: %{show} %t/host.thunder && tr -d ' \n' < %t/host.json | FileCheck %s --check-prefix=HOST
// HOST: target:"Emulator"}],emulated_binary:[116,101,120,116],inputs:

// RUN: sed 's/gpu_ptx/gpu_emulated/' %s | not %{export} 2>&1 | FileCheck %s --check-prefix=EMULATED
// EMULATED: error: an emulated GPU kernel takes and gives only CPU tensors

// RUN: sed 's/cuda:0/cpu/' %s | not %{export} 2>&1 | FileCheck %s --check-prefix=DEVICE
// RUN: sed '/^!y/s/cuda:0/cuda:1/' %s | not %{export} 2>&1 | FileCheck %s --check-prefix=DEVICE
// DEVICE: error: a GPU kernel needs a result, and takes and gives only tensors on one CUDA device

// RUN: sed 's/gpu_ptx/other/' %s | not %{export} 2>&1 | FileCheck %s --check-prefix=UNLINKED
// UNLINKED: error: the module has no thunder.gpu_ptx for this kernel

// RUN: sed 's/"text"/["text"]/' %s | not %{export} 2>&1 | FileCheck %s --check-prefix=SPLIT
// SPLIT: error: a program needs its PTX in one text

!x = !thunder.tensor<[4], f32, "cuda:0">
!y = !thunder.tensor<[4], f32, "cuda:0">
#kernel = #thunder.kernel<[<function = "f", tasks = 1, grain = 32, scratch = 0>]
                          symbols [] workspace 0 overwrites []>

module attributes {thunder.gpu_ptx = "text", thunder.gpu_cubin = "\01\02"} {
  func.func private @kernel(%x: !x, %y: !y) -> !x
      attributes {thunder.executor = "nvvm", thunder.kernel = #kernel} { return %x : !x }
  func.func @graph(%x: !x, %y: !y) -> !x {
    %z = thunder.launch "nvFusion0" @kernel(%x, %y) : (!x, !y) -> !x
    return %z : !x
  }
}
