add_subdirectory(Dialect)
add_subdirectory(Transforms)
