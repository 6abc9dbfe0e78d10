# Programs that use the public headers alone.

add_executable(demo demo.c)
target_link_libraries(demo PRIVATE graft_shared)
