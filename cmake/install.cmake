# What `make install`, the .deb and the wheel hold. The wheel's prefix is the Python package's own
# folder, so all three have one layout: bin/, include/, lib/ and, for the plugins, lib/graft/. On
# Windows every DLL is in bin/.

install(DIRECTORY include/graft TYPE INCLUDE)
install(TARGETS graft)
get_directory_property(bundled_plugins DIRECTORY plugins BUILDSYSTEM_TARGETS)
install(TARGETS ${bundled_plugins} LIBRARY DESTINATION ${installed_plugins})

if(SKBUILD)
  include(${CMAKE_CURRENT_LIST_DIR}/wheel.cmake)
  return()
endif()

set_target_properties(graft_shared PROPERTIES EXPORT_NAME graft)
set_target_properties(graft_static PROPERTIES EXPORT_NAME static)
install(TARGETS graft_shared graft_static EXPORT graft
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES docs/graft.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES LICENSE TYPE DOC RENAME copyright)

# find_package(graft) gives graft::graft and graft::static.
include(CMakePackageConfigHelpers)
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/graft)
write_basic_package_version_file(graft-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT graft NAMESPACE graft:: FILE graft-targets.cmake DESTINATION ${config_dir})
install(FILES cmake/graft-config.cmake ${PROJECT_BINARY_DIR}/graft-config-version.cmake
        DESTINATION ${config_dir})

# graft.pc finds the prefix from its own place, so an install can be moved.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_private ${graft_dependencies})
list(REMOVE_ITEM pc_private Threads::Threads)
list(TRANSFORM pc_private REPLACE "^.*/lib([^./]+)[^/]*$" "\\1")
list(JOIN pc_private " -l" pc_private)
configure_file(cmake/graft.pc.in graft.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/graft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The graft authors")
set(CPACK_PACKAGE_DESCRIPTION "The command, the C library and its headers, and the bundled plugins.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # also runs ldconfig after an install
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libnanopb-dev) # libgraft.a
include(CPack)
