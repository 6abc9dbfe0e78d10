# Each file in ops/ and unit/ is a program and a CTest test: ops/conv.c is ops_conv.

find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# All of graft and the row runner, linked once for all the programs in ops/.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(graft_test_support OBJECT ${support})
target_include_directories(graft_test_support PUBLIC .)
target_link_libraries(graft_test_support PUBLIC graft_internal ${CMOCKA_LIBRARY})
add_library(graft_cases SHARED ${graft_objects})
target_link_libraries(graft_cases PUBLIC graft_test_support PRIVATE ${graft_dependencies})

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ops/*.c unit/*.c)
foreach(source ${programs})
  string(REGEX REPLACE "(.*)/(.*)\\.c" "\\1_\\2" name ${source})
  add_executable(${name} ${source})
  if(source MATCHES "^ops/")
    target_link_libraries(${name} PRIVATE graft_cases)
  else() # may call internal functions, which a shared library hides
    target_link_libraries(${name} PRIVATE graft_test_support graft_static)
  endif()
  add_test(NAME ${name} COMMAND ${name})
endforeach()

if(TARGET graft_text)
  add_subdirectory(fuzz)
endif()
