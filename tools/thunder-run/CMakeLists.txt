add_executable(thunder-run
  Generate.cpp Inputs.cpp Main.cpp Npy.cpp Options.cpp Programs.cpp Timing.cpp)
target_include_directories(thunder-run PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_options(thunder-run PRIVATE ${THUNDER_RELATIVE_FILES})
target_link_libraries(thunder-run PRIVATE ThunderCompiler ThunderRuntime)
