# The top of a GPU bundle: the compiler comes built, and the rest is built for the host's PyTorch.

cmake_minimum_required(VERSION 3.22)
project(ThunderGpuBundle LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
include_directories(include)

include(cmake/Torch.cmake)

# Its generated header is among the others.
add_library(ThunderFormat INTERFACE)
add_library(ThunderCompiler SHARED IMPORTED)
set_target_properties(ThunderCompiler PROPERTIES
  IMPORTED_LOCATION ${PROJECT_SOURCE_DIR}/prebuilt/libThunderCompiler.so)
# Unlike a RUNPATH, an RPATH also finds the libraries that came with the compiler.
add_link_options(LINKER:--disable-new-dtags)

add_subdirectory(lib/Runtime)
add_subdirectory(python)
