thunder_library(ThunderCodegen
  Accumulators.cpp
  ElementMath.cpp
  Evaluator.cpp
  Ir.cpp
  Reducer.cpp
  StateArray.cpp
  LINK ThunderKernel MLIRArithDialect MLIRLLVMDialect MLIRMathDialect MLIRSCFDialect
       MLIRVectorDialect)
