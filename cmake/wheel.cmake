# What only the wheel holds.

install(TARGETS graft_shared LIBRARY NAMELINK_SKIP)
install(TARGETS graft_python LIBRARY DESTINATION .)
install(FILES python/_graft_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})

# The notices of the libraries that auditwheel bundles.
file(STRINGS scripts/packages.txt libraries REGEX "^build lib")
list(TRANSFORM libraries REPLACE "^build " "")
list(REMOVE_ITEM libraries libc6-dev)
foreach(library ${libraries})
  file(REAL_PATH /usr/share/doc/${library}/copyright notice)
  install(FILES ${notice} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME ${library} OPTIONAL)
endforeach()
