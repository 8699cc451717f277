thunder_library(ThunderCpu
  CpuBackend.cpp
  Link.cpp
  TargetProcessor.cpp
  ToLLVM.cpp
  Attention/AttentionLayout.cpp
  Attention/AttentionTiles.cpp
  Emit/LanewiseStyles.cpp
  Emit/Lower.cpp
  Emit/Partials.cpp
  Emit/PhaseEmitter.cpp
  Emit/ReducingStyles.cpp
  Emit/VectorLoop.cpp
  Emit/VectorMath.cpp
  Products/Choices.cpp
  Products/Factor.cpp
  Products/FactorReader.cpp
  Products/Microkernels.cpp
  Products/ProductLayout.cpp
  Products/Products.cpp
  Products/ProductSchedules.cpp
  Products/ProductTiles.cpp
  Schedule/Candidates.cpp
  Schedule/Schedule.cpp
  Schedule/ScheduleAttr.cpp
  Schedule/SchedulePass.cpp
  LINK ThunderCodegen ThunderExecutors)
target_include_directories(ThunderCpu PRIVATE ${PROJECT_SOURCE_DIR}/lib)
