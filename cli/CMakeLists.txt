# The command.

find_library(JANSSON_LIBRARY jansson REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.c)
list(FILTER cli_sources EXCLUDE REGEX "/main.c$")
add_library(graft_command OBJECT ${cli_sources})
target_include_directories(graft_command PUBLIC .)
target_link_libraries(graft_command PUBLIC graft_internal ${JANSSON_LIBRARY} ${MINIZIP_LIBRARY})

add_executable(graft main.c)
graft_link_whole(graft)
target_link_libraries(graft PRIVATE graft_command)
set_target_properties(graft PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set(report_page ${CMAKE_CURRENT_SOURCE_DIR}/report/report.html)
set_source_files_properties(report/report.c PROPERTIES OBJECT_DEPENDS ${report_page}
                            COMPILE_DEFINITIONS CLI_REPORT_PAGE="${report_page}")

include(GNUInstallDirs)
set_source_files_properties(support/session.c PROPERTIES COMPILE_DEFINITIONS
                            GRAFT_INSTALLED_PLUGINS="../${CMAKE_INSTALL_LIBDIR}/graft")
