thunder_library(ThunderGpu
  Candidates.cpp
  Description.cpp
  GpuExecutor.cpp
  Maps.cpp
  Phase.cpp
  Reductions.cpp
  Schedule.cpp
  ScheduleAttr.cpp
  Team.cpp
  LINK ThunderCodegen ThunderExecutors MLIRControlFlowDialect MLIRGPUDialect MLIRPass)
