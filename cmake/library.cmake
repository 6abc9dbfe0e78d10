# libgraft.a and libgraft.so, from one set of objects.

include(${CMAKE_CURRENT_LIST_DIR}/system.cmake)
find_library(NANOPB_LIBRARY protobuf-nanopb REQUIRED)
set(graft_dependencies ${NANOPB_LIBRARY} ${system_libraries})

# For code that may see the internal headers.
add_library(graft_internal INTERFACE)
target_include_directories(graft_internal INTERFACE include src)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE isa_sources CONFIGURE_DEPENDS src/*.isa.c)
list(FILTER sources EXCLUDE REGEX "\\.isa\\.c$|/src/base/os/[a-z]+/")
list(APPEND sources ${system_sources})
file(GLOB_RECURSE headers CONFIGURE_DEPENDS src/*.h src/*.def include/*.h)
set(build_id ${PROJECT_BINARY_DIR}/generated/build_id.h)
add_custom_command(OUTPUT ${build_id} DEPENDS ${sources} ${isa_sources} ${headers}
                   COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${build_id}
                           -P ${CMAKE_CURRENT_LIST_DIR}/build_id.cmake)
set_source_files_properties(src/api/compiled.c PROPERTIES
                            INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
# The compiler vectorises these itself, and turns a choice into a blend only if nothing may trap.
set(batched elementwise/span elementwise/cast reduce/typed)
list(TRANSFORM batched REPLACE ".+" "src/cpu/kernels/\\0.isa.c")
set_source_files_properties(${batched} PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
add_library(graft_core OBJECT ${sources} ${build_id})
target_link_libraries(graft_core PRIVATE graft_internal)
set(graft_objects $<TARGET_OBJECTS:graft_core>)

# Builds some kernels under a name, with the definitions and the flags of an instruction set.
macro(graft_add_kernels name isa)
  string(TOUPPER ${isa} upper)
  add_library(graft_${name} OBJECT ${ARGN})
  target_link_libraries(graft_${name} PRIVATE graft_internal)
  target_compile_definitions(graft_${name} PRIVATE GRAFT_ISA=${name} GRAFT_ISA_${upper})
  target_compile_options(graft_${name} PRIVATE ${${isa}_flags})
  list(APPEND graft_objects $<TARGET_OBJECTS:graft_${name}>)
endmacro()

# Builds the *.isa.c files for one instruction set, with the compiler flags that follow its name.
macro(graft_add_isa isa)
  set(${isa}_flags ${ARGN})
  graft_add_kernels(${isa} ${isa} ${isa_sources})
endmacro()

# Builds the few that multiply bytes once more, for an extension with a dot product.
set(dot_sources quant/int8 quant/requantize gemm/gemm_rounded)
list(TRANSFORM dot_sources REPLACE ".+" "src/cpu/kernels/\\0.isa.c")
macro(graft_add_dot extension isa)
  graft_add_kernels(${extension} ${isa} ${dot_sources})
  string(TOUPPER ${extension} upper)
  target_compile_definitions(graft_${extension} PRIVATE GRAFT_DOT GRAFT_DOT_${upper})
endmacro()

graft_add_isa(scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  graft_add_isa(avx2 -mavx2 -mfma -mf16c)
  graft_add_isa(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c
                $<$<BOOL:${WIN32}>:-mevex512>) # which zig does not imply
  graft_add_dot(avx_vnni avx2)
  graft_add_dot(vnni avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  graft_add_isa(neon)
  graft_add_dot(dotprod neon)
  graft_add_dot(i8mm neon)
endif()

add_library(graft_static STATIC ${graft_objects})
add_library(graft_shared SHARED ${graft_objects})
target_link_libraries(graft_static INTERFACE ${graft_dependencies})
target_link_libraries(graft_shared PRIVATE ${graft_dependencies})
target_link_options(graft_shared PRIVATE ${system_link_options})
set_target_properties(graft_static graft_shared PROPERTIES OUTPUT_NAME graft)
set_target_properties(graft_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
foreach(library graft_static graft_shared)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()

# Links all of graft into a program that loads plugins, which call back into it.
function(graft_link_whole target)
  target_sources(${target} PRIVATE ${graft_objects})
  target_link_libraries(${target} PRIVATE graft_internal ${graft_dependencies})
  set_target_properties(${target} PROPERTIES ENABLE_EXPORTS ON)
endfunction()
