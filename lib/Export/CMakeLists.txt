thunder_library(ThunderExport
  Arguments.cpp
  Arrivals.cpp
  Code.cpp
  Export.cpp
  Sources.cpp
  Tables.cpp
  LINK ThunderBuffers ThunderDialect ThunderExecutors ThunderFormat ThunderTrace)
