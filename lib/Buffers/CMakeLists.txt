thunder_library(ThunderBuffers Lifetimes.cpp PlanBuffers.cpp LINK ThunderDialect MLIRPass)
