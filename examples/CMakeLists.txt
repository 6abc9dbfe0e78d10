# Programs that use the public headers alone.

add_executable(demo demo.c)
target_link_libraries(demo PRIVATE graft_shared)

foreach(name scaled_tanh keep_rows)
  add_library(${name} MODULE plugins/${name}.c)
  target_link_libraries(${name} PRIVATE graft_shared)
endforeach()

add_executable(generate generate.c)
target_link_libraries(generate PRIVATE graft_shared)
