# The Python package, where Python's headers are installed. It can be imported from this folder of
# the build tree.

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The Python package needs the headers of Python 3.11 or later")
  endif()
  return()
endif()

# Plugins need libgraft's symbols to be global, which makes those of its dependencies global too, and
# they would displace PyTorch's own cpuinfo. So the package has a libgraft that names no such
# dependencies, and the extension, which stays private, brings them.
add_library(graft_python_library SHARED ${graft_objects})
target_link_libraries(graft_python_library PRIVATE ${NANOPB_LIBRARY} m)
target_link_options(graft_python_library PRIVATE $<TARGET_PROPERTY:graft_shared,LINK_OPTIONS>)
target_include_directories(graft_python_library INTERFACE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(graft_python_library PROPERTIES OUTPUT_NAME graft SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/library)

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(graft_python MODULE ${native_sources})
target_link_libraries(graft_python PRIVATE graft_python_library ${graft_dependencies})
target_link_options(graft_python PRIVATE LINKER:--no-as-needed)
set_target_properties(graft_python PROPERTIES
                      OUTPUT_NAME _native SUFFIX .abi3.so INSTALL_RPATH "$ORIGIN/lib"
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/graft)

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
# onnxruntime-genai looks for the C library beside the shim, without importing that.
file(CREATE_LINK ../../onnxruntime/capi ${CMAKE_CURRENT_BINARY_DIR}/graft/standin/onnxruntime/capi
     SYMBOLIC)
