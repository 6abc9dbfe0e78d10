# The bundled plugins: operators that are rare, or whose libraries the core should not carry. They
# see the public headers only, and the program that loads them supplies graft's functions; on
# Windows, graft.dll does.

find_package(PkgConfig REQUIRED)

# Builds the folder `name` against the pkg-config packages that follow.
function(graft_bundled_plugin name)
  file(GLOB plugin_sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(graft_${name} MODULE ${plugin_sources})
  target_include_directories(graft_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(graft_${name} PRIVATE m $<$<BOOL:${WIN32}>:graft_shared>)
  if(ARGN)
    pkg_check_modules(${name} REQUIRED QUIET IMPORTED_TARGET ${ARGN})
    target_link_libraries(graft_${name} PRIVATE PkgConfig::${name})
  endif()
  add_dependencies(graft graft_${name})
endfunction()

graft_bundled_plugin(text libpcre2-8 libutf8proc)
graft_bundled_plugin(image libturbojpeg libpng libwebp libtiff-4 libopenjp2 stb)
graft_bundled_plugin(contrib)
graft_bundled_plugin(search)
graft_bundled_plugin(ascend)
