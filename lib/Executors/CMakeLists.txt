thunder_library(ThunderExecutors Attention.cpp Executor.cpp LINK ThunderDialect)
