# The fuzzers. libFuzzer drives them in a build that is instrumented for it, else a seeded loop does.

add_library(graft_fuzz_messages OBJECT values.c tree.c mutate_message.c)
add_library(graft_fuzz_models OBJECT exercise.c mutate_data.c mutate_model.c mutate_node.c)
target_compile_definitions(graft_fuzz_models PRIVATE FUZZ_TEXT_PLUGIN="$<TARGET_FILE:graft_text>")
foreach(library graft_fuzz_messages graft_fuzz_models)
  target_include_directories(${library} PUBLIC ..)
  target_link_libraries(${library} PUBLIC graft_internal)
endforeach()

add_custom_target(fuzzers)
add_dependencies(fuzzers graft_text)
function(graft_add_fuzzer name)
  add_executable(fuzz_${name} ${name}.c)
  graft_link_whole(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE graft_fuzz_messages ${ARGN})
  if(GRAFT_SANITIZE MATCHES fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE loop.c)
  endif()
  add_dependencies(fuzzers fuzz_${name})
endfunction()

graft_add_fuzzer(onnx graft_fuzz_models)
graft_add_fuzzer(compiled graft_fuzz_models)
target_sources(fuzz_compiled PRIVATE mutate_graph.c)
graft_add_fuzzer(tensors graft_command)

add_executable(starve starve.c)
graft_link_whole(starve)
target_link_libraries(starve PRIVATE graft_fuzz_messages graft_fuzz_models)
target_link_options(starve PRIVATE LINKER:--wrap=posix_memalign,--wrap=free,--wrap=mmap,--wrap=munmap)

# Coverage of the mutators themselves would only mislead the search.
if(GRAFT_SANITIZE MATCHES fuzzer)
  file(GLOB own_sources *.c)
  set_source_files_properties(${own_sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
endif()
