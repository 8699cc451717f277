thunder_library(ThunderBuffers PlanBuffers.cpp LINK ThunderDialect MLIRPass)
