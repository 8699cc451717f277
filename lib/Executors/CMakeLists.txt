thunder_library(ThunderExecutors Executor.cpp LINK ThunderDialect)
