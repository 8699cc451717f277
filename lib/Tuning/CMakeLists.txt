thunder_library(ThunderTuning Kernels.cpp SetSchedules.cpp ValidData.cpp
  LINK ThunderExecutors ThunderKernel ThunderTrace MLIRAsmParser MLIRPass)
