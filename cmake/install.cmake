# What `cmake --install` installs. The result holds no absolute path, so it can be moved.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS stridewise)
install(FILES docs/stridewise.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(TARGETS stridewise_shared stridewise_static EXPORT stridewise-targets)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stridewise)
install(EXPORT stridewise-targets NAMESPACE stridewise:: DESTINATION ${package_dir})
configure_package_config_file(cmake/stridewise-config.cmake.in package/stridewise-config.cmake
                              INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(package/stridewise-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/stridewise-config.cmake
              ${PROJECT_BINARY_DIR}/package/stridewise-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/stridewise.pc.in package/stridewise.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/stridewise.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
