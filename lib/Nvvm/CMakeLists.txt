thunder_library(ThunderNvvm
  Emulation.cpp
  HostMath.cpp
  Kernels.cpp
  Link.cpp
  Ptx.cpp
  ToNvvm.cpp
  Toolkit.cpp
  LINK ThunderCodegen MLIRGPUDialect MLIRGPUToNVVMTransforms MLIRNVVMToLLVMIRTranslation)
