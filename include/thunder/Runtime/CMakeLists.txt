# ThunderFormat: the header that flatc generates from the program's schema.
find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

set(header ${CMAKE_CURRENT_BINARY_DIR}/Program_generated.h)
add_custom_command(OUTPUT ${header} DEPENDS Program.fbs
  COMMAND ${FLATC} --cpp --scoped-enums --gen-object-api -o ${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/Program.fbs)
add_library(ThunderFormat INTERFACE ${header})
target_include_directories(ThunderFormat SYSTEM INTERFACE ${FLATBUFFERS_INCLUDE_DIR})
