thunder_library(ThunderKernel
  Analysis.cpp
  Hints.cpp
  IndexSpace.cpp
  LoopOrder.cpp
  NodeBuilder.cpp
  Plan.cpp
  LINK ThunderDialect)
