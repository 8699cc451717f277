thunder_library(ThunderGpu
  GpuExecutor.cpp
  Maps.cpp
  Phase.cpp
  Reductions.cpp
  Schedule.cpp
  ScheduleAttr.cpp
  Team.cpp
  LINK ThunderCodegen ThunderExecutors MLIRControlFlowDialect MLIRGPUDialect MLIRPass)
