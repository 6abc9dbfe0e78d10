# What only the wheel holds.

set_target_properties(graft_shared PROPERTIES VERSION 0) # one file, since a wheel has no links
install(TARGETS graft_shared LIBRARY NAMELINK_SKIP)
install(TARGETS graft_python LIBRARY DESTINATION .)
install(FILES python/_graft_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})

# Everything that is installed, without the examples and the tests.
get_directory_property(stand_ins DIRECTORY standin BUILDSYSTEM_TARGETS)
add_custom_target(graft_wheel DEPENDS graft graft_python ${stand_ins})

if(GRAFT_PLATFORM) # the notices of the libraries that are linked in
  install(DIRECTORY ${GRAFT_PLATFORM}/root/notices/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses
          PATTERN cmocka EXCLUDE)
endif()
