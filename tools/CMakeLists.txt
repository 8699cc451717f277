foreach(tool thunder-opt thunder-translate)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE ThunderCompiler)
endforeach()
