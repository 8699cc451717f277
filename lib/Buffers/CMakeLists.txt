thunder_library(ThunderBuffers Arena.cpp Lifetimes.cpp PlanBuffers.cpp LINK ThunderDialect ThunderKernel MLIRPass)
