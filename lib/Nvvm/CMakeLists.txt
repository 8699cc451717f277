thunder_library(ThunderNvvm
  Emulation.cpp
  HostFloat8.cpp
  HostMath.cpp
  Kernels.cpp
  Launches.cpp
  Link.cpp
  Ptx.cpp
  ToNvvm.cpp
  Toolkit.cpp
  LINK ThunderCodegen MLIRGPUDialect MLIRGPUToNVVMTransforms MLIRNVVMToLLVMIRTranslation)
