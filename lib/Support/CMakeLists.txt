thunder_library(ThunderSupport Expr.cpp LINK LLVMSupport)
