thunder_library(ThunderDecompose Decompose.cpp LINK ThunderDialect)
