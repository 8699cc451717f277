thunder_library(ThunderDialect
  Aliases.cpp
  AtenOps.cpp
  Attention.cpp
  Call.cpp
  Combiner.cpp
  ControlOps.cpp
  Dialect.cpp
  GraphOps.cpp
  PrimFolds.cpp
  Prims.cpp
  PrimVerifiers.cpp
  Schedules.cpp
  Schema.cpp
  Types.cpp
  Views.cpp
  LINK ThunderSupport MLIRFuncDialect MLIRIR MLIRSideEffectInterfaces)

# These are almost wholly generated, run once per context, and are slow to optimize.
set_source_files_properties(AtenOps.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(Prims.cpp PROPERTIES COMPILE_OPTIONS -O1)
if(THUNDER_SANITIZE)
  set_source_files_properties(AtenOps.cpp Prims.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
