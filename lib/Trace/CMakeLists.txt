thunder_library(ThunderTrace
  Flatten.cpp
  Names.cpp
  Plans.cpp
  PythonText.cpp
  Regions.cpp
  Repro.cpp
  Source.cpp
  SpellCalls.cpp
  SpellControl.cpp
  SpellPrims.cpp
  Statements.cpp
  Trace.cpp
  Vjps.cpp
  LINK ThunderDecompose ThunderDialect ThunderExecutors ThunderKernel MLIRParser MLIRTransformUtils)
