# The command.

find_library(JANSSON_LIBRARY jansson REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)
find_library(ZLIB_LIBRARY z REQUIRED) # for a static minizip

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.c)
list(FILTER cli_sources EXCLUDE REGEX "/main.c$")
add_library(graft_command OBJECT ${cli_sources})
target_include_directories(graft_command PUBLIC .)
target_link_libraries(graft_command PUBLIC graft_internal ${JANSSON_LIBRARY} ${MINIZIP_LIBRARY}
                      ${ZLIB_LIBRARY})

add_executable(graft main.c)
if(WIN32)
  # A plugin is linked to graft.dll there, and must meet the same graft as the command does. So the
  # command is in the DLL too.
  target_link_libraries(graft_shared PRIVATE graft_command)
  graft_list_exports(graft_shared graft_main)
  set_target_properties(graft_shared PROPERTIES PREFIX "")
  target_link_libraries(graft PRIVATE graft_shared)
else()
  graft_link_whole(graft)
  target_link_libraries(graft PRIVATE graft_command)
endif()
set_target_properties(graft PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set(report_page ${CMAKE_CURRENT_SOURCE_DIR}/report/report.html)
set_source_files_properties(report/report.c PROPERTIES OBJECT_DEPENDS ${report_page}
                            COMPILE_DEFINITIONS CLI_REPORT_PAGE="${report_page}")

set_source_files_properties(support/session.c PROPERTIES COMPILE_DEFINITIONS
                            GRAFT_INSTALLED_PLUGINS="../${installed_plugins}")
