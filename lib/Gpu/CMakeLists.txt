thunder_library(ThunderGpu
  Bundle.cpp
  BundleCode.cpp
  Candidates.cpp
  Columns.cpp
  Description.cpp
  Footprint.cpp
  GpuExecutor.cpp
  Kernel.cpp
  Maps.cpp
  Partials.cpp
  Phase.cpp
  Resources.cpp
  RowPasses.cpp
  Rows.cpp
  RowSums.cpp
  Schedule.cpp
  ScheduleAttr.cpp
  Shortcuts.cpp
  Team.cpp
  Variants.cpp
  Walk.cpp
  LINK ThunderCodegen ThunderExecutors ThunderNvvm MLIRControlFlowDialect MLIRGPUDialect MLIRPass)
# One unit, since most of the time goes to the headers.
set_target_properties(ThunderGpu PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
