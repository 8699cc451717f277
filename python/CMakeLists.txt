set(site ${PROJECT_BINARY_DIR}/python)

Python_add_library(ThunderPython MODULE WITH_SOABI
  binding/Autograd.cpp binding/Compiler.cpp binding/Decoders.cpp binding/RunOptions.cpp
  binding/Runtime.cpp binding/SavedPrograms.cpp binding/Traffic.cpp)
target_link_libraries(ThunderPython PRIVATE ThunderCompiler ThunderRuntime Torch::Python)
target_compile_options(ThunderPython PRIVATE ${THUNDER_RELATIVE_FILES})
set_target_properties(ThunderPython PROPERTIES
  OUTPUT_NAME _C LIBRARY_OUTPUT_DIRECTORY ${site}/thunder)
file(CONFIGURE OUTPUT ${site}/thunder/torch-version.txt CONTENT "${TORCH_VERSION}\n")

set(stubs ${site}/thunder)
if(SKBUILD)
  set(stubs ${CMAKE_CURRENT_BINARY_DIR}/stubs)
  install(DIRECTORY ${stubs}/ DESTINATION . COMPONENT Python)
endif()
file(GLOB_RECURSE modules CONFIGURE_DEPENDS thunder/*.py)
add_custom_command(OUTPUT stubs.stamp
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py ${stubs}
  COMMAND ${CMAKE_COMMAND} -E touch stubs.stamp
  DEPENDS write_stubs.py ${modules}
  COMMENT "Writing the stubs of Python's forwarded paths")
add_custom_target(ThunderStubs DEPENDS stubs.stamp)
add_dependencies(ThunderPython ThunderStubs)

if(SKBUILD)
  return()
endif()

# build/python is laid out as an installed distribution, whose sources are links to those here.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     thunder/[a-z]* thunder/_*.py* thunder/_torch)
file(GLOB links ${site}/thunder/*)
foreach(link ${links})
  if(NOT EXISTS ${link})
    file(REMOVE ${link})
  endif()
endforeach()
foreach(source thunder_mlir ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${site}/${source} SYMBOLIC)
endforeach()

set(metadata ${site}/thunder_mlir.dist-info/METADATA)
add_custom_command(OUTPUT ${metadata}
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/write_entry_points.py
          ${PROJECT_SOURCE_DIR}/pyproject.toml ${site} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
  DEPENDS write_entry_points.py ${PROJECT_SOURCE_DIR}/pyproject.toml
  COMMENT "Writing the Python entry points")
add_custom_target(ThunderEntryPoints DEPENDS ${metadata})
add_dependencies(ThunderPython ThunderEntryPoints)
