cmake_minimum_required(VERSION 3.20)
file(STRINGS include/graft/graft.h version_line REGEX "define GRAFT_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(graft VERSION ${version} LANGUAGES C
        DESCRIPTION "An ONNX graph compiler and CPU runtime")

option(GRAFT_WERROR "Treat warnings as errors" OFF)
option(GRAFT_TESTS "Build the C tests" OFF)
option(GRAFT_CORE_ONLY "Leave out the plugins, the Python package and the stand-in" OFF)
set(GRAFT_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Kernels ask for a fused multiply-add by name; the compiler must not make or unmake one.
add_compile_options(-Wall -Wextra -Wshadow -Wvla -ffp-contract=off -fno-math-errno
                    $<$<PLATFORM_ID:Linux>:-fno-semantic-interposition>
                    $<$<BOOL:${GRAFT_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
if(GRAFT_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=${GRAFT_SANITIZE} -fno-sanitize-recover=all)
  add_compile_definitions(GRAFT_SANITIZED)
  add_link_options(-fsanitize=${GRAFT_SANITIZE})
endif()
if(GRAFT_SANITIZE MATCHES fuzzer) # the mutators know the formats; tracing would only slow kernels
  add_compile_options(-fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls)
endif()

include(cmake/library.cmake)
add_subdirectory(cli)
add_subdirectory(examples)
if(NOT GRAFT_CORE_ONLY)
  add_subdirectory(plugins)
  add_subdirectory(python)
  add_subdirectory(standin)
  include(cmake/install.cmake)
endif()
if(GRAFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
