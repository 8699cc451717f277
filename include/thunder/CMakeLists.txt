add_subdirectory(Cpu)
add_subdirectory(Dialect)
add_subdirectory(Transforms)
add_subdirectory(Runtime)
