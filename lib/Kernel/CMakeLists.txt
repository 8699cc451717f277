thunder_library(ThunderKernel
  Accesses.cpp
  Analysis.cpp
  Attention.cpp
  Hints.cpp
  IndexSpace.cpp
  LoopOrder.cpp
  NodeBuilder.cpp
  Patterns.cpp
  Plan.cpp
  PlanText.cpp
  Prologue.cpp
  ScheduleFields.cpp
  Streaming.cpp
  Unroll.cpp
  LINK ThunderDialect)
