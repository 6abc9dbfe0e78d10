# libonnxruntime.so, backed by graft. It is built where ONNX Runtime's header is found; `make
# stand-in` installs that. It lies in a folder of its own among the plugins, and shadows nothing.

find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h NO_CMAKE_FIND_ROOT_PATH
          HINTS ENV ONNXRUNTIME_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/build/onnxruntime/include
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  return()
endif()
file(READ ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h header)
string(REGEX MATCH "define ORT_API_VERSION ([0-9]+)" unused "${header}")
if(CMAKE_MATCH_1 LESS 24)
  message(WARNING "The stand-in needs the header of ONNX Runtime 1.24 or later")
  unset(ONNXRUNTIME_INCLUDE_DIR CACHE)
  return()
endif()

# The names of the table's entries that return a status.
string(FIND "${header}" "\nstruct OrtApi {" start)
string(SUBSTRING "${header}" ${start} -1 header)
string(FIND "${header}" "\n};" end)
string(SUBSTRING "${header}" 0 ${end} header)
string(REGEX MATCHALL "\n *(ORT_API2_STATUS\\(|OrtStatus\\*\\(ORT_API_CALL\\* )[A-Za-z0-9_]+" entries
       "${header}")
list(TRANSFORM entries REPLACE "^.*[( ]([A-Za-z0-9_]+)$" "ENTRY(\\1)\n")
list(JOIN entries "" entries)
file(CONFIGURE OUTPUT entries.def CONTENT "${entries}")

set(folder ${installed_plugins}/onnxruntime)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins/onnxruntime)

file(GLOB layer_sources CONFIGURE_DEPENDS *.c)
add_library(graft_onnxruntime SHARED ${layer_sources})
target_include_directories(graft_onnxruntime SYSTEM PUBLIC ${ONNXRUNTIME_INCLUDE_DIR}
                           ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(graft_onnxruntime PRIVATE graft_shared Threads::Threads ${CMAKE_DL_LIBS})

if(WIN32) # has no preloading, and a copy of the library serves where Python clients look
  target_sources(graft_onnxruntime PRIVATE system/windows.c system/onnxruntime.def)
  set_target_properties(graft_onnxruntime PROPERTIES OUTPUT_NAME onnxruntime PREFIX "")
  install(TARGETS graft_onnxruntime RUNTIME DESTINATION ${folder} ARCHIVE DESTINATION ${folder})
  if(SKBUILD)
    install(PROGRAMS $<TARGET_FILE:graft_onnxruntime> DESTINATION onnxruntime/capi)
    install(PROGRAMS $<TARGET_FILE:graft_onnxruntime> DESTINATION standin/onnxruntime/capi)
  endif()
  return()
endif()

target_sources(graft_onnxruntime PRIVATE system/posix.c)
# An asynchronous run's thread may still be in it after the client has let it go.
target_link_options(graft_onnxruntime PRIVATE LINKER:-z,nodelete)
set_target_properties(graft_onnxruntime PROPERTIES OUTPUT_NAME onnxruntime SOVERSION 1
                      INSTALL_RPATH "$ORIGIN/../..")
install(TARGETS graft_onnxruntime LIBRARY DESTINATION ${folder})

# A small library that leads to the stand-in, which is in the folder `way` from it.
function(graft_redirect target way)
  add_library(${target} MODULE redirect/redirect.c)
  target_compile_definitions(${target} PRIVATE STAND_IN="$ORIGIN/${way}/libonnxruntime.so")
  target_compile_options(${target} PRIVATE -O2 -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endfunction()

graft_redirect(graft_redirect .)
target_compile_definitions(graft_redirect PRIVATE PRELOADED)
install(TARGETS graft_redirect LIBRARY DESTINATION ${folder})

# Python clients look in the folder capi of whichever onnxruntime package they find.
function(graft_redirect_package target package up)
  graft_redirect(${target} ${up}/lib/graft/onnxruntime)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME onnxruntime LIBRARY_OUTPUT_DIRECTORY
                        ${PROJECT_BINARY_DIR}/python/graft/${package}/capi)
  if(SKBUILD)
    install(TARGETS ${target} LIBRARY DESTINATION ${package}/capi)
  endif()
endfunction()

if(TARGET graft_python)
  graft_redirect_package(graft_redirect_module onnxruntime ../..)
  graft_redirect_package(graft_redirect_shim standin/onnxruntime ../../..)
endif()
