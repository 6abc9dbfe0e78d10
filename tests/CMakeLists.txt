# Each C file in a subject's folder is a program and a CTest test: runtime/server.c is
# runtime_server, and ops/rows/conv.c is ops_conv.

find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# All of graft and the row runner, linked once for all the programs in ops/rows/.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(graft_test_support OBJECT ${support})
target_include_directories(graft_test_support PUBLIC .)
target_compile_definitions(graft_test_support PUBLIC GRAFT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(graft_test_support PUBLIC graft_internal ${CMOCKA_LIBRARY})
add_library(graft_cases SHARED ${graft_objects})
target_link_libraries(graft_cases PUBLIC graft_test_support PRIVATE ${graft_dependencies})

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     base/*.c cpu/*.c ops/rows/*.c runtime/*.c)
if(GRAFT_PLATFORM) # the others fork, or call POSIX
  list(FILTER programs INCLUDE REGEX "^ops/")
endif()
foreach(source ${programs})
  string(REGEX REPLACE "^([a-z]+)/(rows/)?" "\\1_" name ${source})
  cmake_path(GET name STEM name)
  add_executable(${name} ${source})
  if(source MATCHES "^ops/")
    target_link_libraries(${name} PRIVATE graft_cases)
  else() # may call internal functions, which a shared library hides
    target_link_libraries(${name} PRIVATE graft_test_support graft_static)
  endif()
  add_test(NAME ${name} COMMAND ${name})
endforeach()

if(TARGET graft_onnxruntime AND NOT WIN32) # these use pthreads
  foreach(part layer objects)
    add_executable(standin_${part} standin/${part}.c)
    target_link_libraries(standin_${part} PRIVATE graft_onnxruntime ${CMOCKA_LIBRARY} Threads::Threads)
    add_test(NAME standin_${part} COMMAND standin_${part})
  endforeach()
endif()

if(TARGET graft_text AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(fuzz)
endif()
