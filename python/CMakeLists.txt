# The Python package, where Python's headers are installed. It can be imported from this folder of
# the build tree.

if(GRAFT_PLATFORM) # whose Python CMake cannot start
  find_path(Python_INCLUDE_DIRS Python.h PATHS ${GRAFT_PLATFORM}/python/include
            PATH_SUFFIXES python3.11 NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
else()
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND AND SKBUILD)
    message(FATAL_ERROR "The Python package needs the headers of Python 3.11 or later")
  elseif(NOT Python_FOUND)
    return()
  endif()
endif()

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
add_library(graft_python MODULE ${native_sources})
target_include_directories(graft_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(graft_python PRIVATE graft_shared ${system_libraries})
set_target_properties(graft_python PROPERTIES
                      OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so INSTALL_RPATH "$ORIGIN/lib"
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/graft)
if(WIN32)
  set_target_properties(graft_python PROPERTIES SUFFIX .pyd)
  target_link_libraries(graft_python PRIVATE ${Python_INCLUDE_DIRS}/../libs/python3.lib)
  return()
endif()

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     graft/*.py graft/METADATA graft/top_level.txt)
foreach(module ${modules})
  get_filename_component(folder ${module} DIRECTORY)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module}
       SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR}/graft/include SYMBOLIC)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/graft/lib)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/plugins ${CMAKE_CURRENT_BINARY_DIR}/graft/lib/graft SYMBOLIC)
