# What differs between operating systems: which folders of src/base/os are built, and how to link.

set(system_folders posix linux)
set(system_link_options LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions)

list(TRANSFORM system_folders REPLACE ".+" "src/base/os/\\0/*.c")
file(GLOB system_sources CONFIGURE_DEPENDS ${system_folders})
