thunder_library(ThunderTrace
  Names.cpp
  PythonText.cpp
  Source.cpp
  SpellCalls.cpp
  SpellPrims.cpp
  Trace.cpp
  LINK ThunderDecompose ThunderDialect ThunderExecutors)
