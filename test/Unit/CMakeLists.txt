find_package(GTest REQUIRED)

add_executable(thunder-support-tests ExprTest.cpp)
target_link_libraries(thunder-support-tests PRIVATE ThunderSupport GTest::gtest_main)
add_test(NAME support COMMAND thunder-support-tests)

add_executable(thunder-decompose-tests DecompositionTableTest.cpp)
target_include_directories(thunder-decompose-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(thunder-decompose-tests PRIVATE ThunderDecompose GTest::gtest_main)
add_test(NAME decompose COMMAND thunder-decompose-tests)

add_library(ThunderTestKernels MODULE Inputs/Kernels.cpp)

add_executable(thunder-runtime-tests
  CallTest.cpp EmulatorTest.cpp Harness.cpp KernelTest.cpp PipelineTest.cpp ProgramTest.cpp)
target_link_libraries(thunder-runtime-tests PRIVATE
  ThunderCompiler ThunderFormat ThunderRuntime GTest::gtest_main)
target_compile_definitions(thunder-runtime-tests PRIVATE
  GPU_KERNELS_PATH="${CMAKE_CURRENT_SOURCE_DIR}/Inputs/GpuKernels.mlir"
  TEST_KERNELS_PATH="$<TARGET_FILE:ThunderTestKernels>")
# Optimizing the tests would take far longer than running them.
target_compile_options(thunder-runtime-tests PRIVATE -O0)
add_dependencies(thunder-runtime-tests ThunderTestKernels)
add_test(NAME runtime COMMAND thunder-runtime-tests)
