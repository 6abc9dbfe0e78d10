# What all platforms' toolchains share. GRAFT_PLATFORM is a folder that set-up has filled.

set(CMAKE_C_COMPILER ${GRAFT_PLATFORM}/cc)
set(CMAKE_AR ${GRAFT_PLATFORM}/ar)
set(CMAKE_RANLIB ${GRAFT_PLATFORM}/ranlib)
set(CMAKE_CROSSCOMPILING_EMULATOR ${GRAFT_PLATFORM}/run)

set(root ${GRAFT_PLATFORM}/root)
set(CMAKE_FIND_ROOT_PATH ${root})
set(CMAKE_PREFIX_PATH ${root})
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${root}/include)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} ${root}/lib/pkgconfig)
set(PKG_CONFIG_ARGN --static)
add_compile_definitions(OPJ_STATIC PCRE2_STATIC UTF8PROC_STATIC) # or their headers expect DLLs
