include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/gpuexpect")
set_target_properties(gpuexpect_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(gpuexpect_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")

install(TARGETS gpuexpect_core gpuexpect_gtest gpuexpect_main gpuexpect_benchmark gpuexpect_cli
        EXPORT gpuexpect)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT gpuexpect NAMESPACE gpuexpect:: FILE gpuexpect-targets.cmake
        DESTINATION "${package_dir}")
write_basic_package_version_file(gpuexpect-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/gpuexpect-config.cmake cmake/gpuexpect_add_test.cmake
              cmake/gpuexpect_in_ctest.cmake
              "${CMAKE_CURRENT_BINARY_DIR}/gpuexpect-config-version.cmake"
        DESTINATION "${package_dir}")
