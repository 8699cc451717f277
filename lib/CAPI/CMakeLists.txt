add_library(ThunderCompiler SHARED HostExecutor.cpp Limits.cpp Module.cpp Tools.cpp Walk.cpp)
add_dependencies(ThunderCompiler ThunderGeneratedHeaders)
target_link_libraries(ThunderCompiler PRIVATE
  ThunderExport ThunderPipelines ThunderTrace ThunderTuning
  MLIROptLib MLIRParser MLIRPass MLIRTransforms)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(ThunderCompiler PRIVATE
  LINKER:--version-script=${exports} LINKER:--gc-sections LINKER:--exclude-libs=ALL
  LINKER:--no-undefined LINKER:--as-needed)
set_target_properties(ThunderCompiler PROPERTIES LINK_DEPENDS ${exports})
