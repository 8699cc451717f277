# The compiler, from the bottom up.
add_subdirectory(Support)
add_subdirectory(Dialect)
add_subdirectory(Decompose)
add_subdirectory(Executors)
add_subdirectory(Transforms)
add_subdirectory(Buffers)
add_subdirectory(Pipelines)
add_subdirectory(Export)
add_subdirectory(Trace)
add_subdirectory(CAPI)

add_subdirectory(Runtime)
