# A project of its own: copy this folder anywhere, and build it against an installed graft.
cmake_minimum_required(VERSION 3.20)
project(graft_example_plugins C)
find_package(graft REQUIRED)

foreach(name scaled_tanh keep_rows)
  add_library(${name} MODULE ${name}.c)
  target_link_libraries(${name} PRIVATE graft::graft)
endforeach()
