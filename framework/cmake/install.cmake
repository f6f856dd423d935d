include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/gpuexpect")
set(sources_dir "${CMAKE_INSTALL_DATADIR}/gpuexpect/src")
set_target_properties(gpuexpect_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(gpuexpect_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")

install(TARGETS gpuexpect_core gpuexpect_benchmark gpuexpect_cli EXPORT gpuexpect)
install(TARGETS ${GPUEXPECT_PRELOADED} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
# For builds without CMake, against the GoogleTest that was here.
if(TARGET GTest::gmock)
  set_target_properties(gpuexpect_gtest gpuexpect_main PROPERTIES EXCLUDE_FROM_ALL OFF)
  install(TARGETS gpuexpect_gtest gpuexpect_main)
endif()
install(DIRECTORY src/ DESTINATION "${sources_dir}" FILES_MATCHING REGEX "/src/gtest/[^/]*$|\\.h$"
        PATTERN capture EXCLUDE PATTERN cli EXCLUDE PATTERN benchmark EXCLUDE PATTERN page EXCLUDE)
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" TYPE DOC)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT gpuexpect NAMESPACE gpuexpect:: FILE gpuexpect-targets.cmake
        DESTINATION "${package_dir}")
write_basic_package_version_file(gpuexpect-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_package_config_file(cmake/gpuexpect-config.cmake.in gpuexpect-config.cmake
                              INSTALL_DESTINATION "${package_dir}" PATH_VARS sources_dir)
install(FILES cmake/gpuexpect_add_test.cmake cmake/gpuexpect_audit.cmake cmake/gpuexpect_gtest.cmake
              cmake/gpuexpect_check_code.cmake cmake/gpuexpect_in_ctest.cmake
              "${CMAKE_CURRENT_BINARY_DIR}/gpuexpect-config.cmake"
              "${CMAKE_CURRENT_BINARY_DIR}/gpuexpect-config-version.cmake"
        DESTINATION "${package_dir}")
