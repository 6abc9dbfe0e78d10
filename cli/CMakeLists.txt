# The command.

find_library(JANSSON_LIBRARY jansson REQUIRED)

file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(graft EXCLUDE_FROM_ALL ${cli_sources})
graft_link_whole(graft)
target_link_libraries(graft PRIVATE ${JANSSON_LIBRARY})
set_target_properties(graft PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
