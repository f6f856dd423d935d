# The Python package. pip builds it into a wheel, and a developer's build into build/python.
if(NOT SKBUILD)
  list(APPEND CMAKE_PREFIX_PATH "${PROJECT_SOURCE_DIR}/.deps/python-tools/nanobind")
  set(optional QUIET)
else()
  set(optional REQUIRED)
endif()
find_package(Python 3.10 ${optional} COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  find_package(nanobind ${optional} CONFIG)
endif()
if(NOT nanobind_FOUND)
  message(STATUS "Python's headers or nanobind were not found, so the Python package is left out")
  return()
endif()

# The warnings are for this project's own code.
get_directory_property(warnings COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
nanobind_add_module(gpuexpect_python FREE_THREADED NB_SUPPRESS_WARNINGS src/claims.cpp
                    src/frames.cpp src/module.cpp src/recordings.cpp src/selectors.cpp src/tests.cpp)
target_compile_options(gpuexpect_python PRIVATE ${warnings})
target_include_directories(gpuexpect_python PRIVATE ../src)
target_link_libraries(gpuexpect_python PRIVATE gpuexpect_core)
set_target_properties(gpuexpect_python PROPERTIES OUTPUT_NAME _core)
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(gpuexpect_python PROPERTIES UNITY_BUILD ON)
endif()

if(SKBUILD)
  # A libcupti that the process has loaded already is used in any case. Otherwise it is that of
  # NVIDIA's package, for CUDA 13 or 12, in the same site-packages.
  set_target_properties(
    gpuexpect_core PROPERTIES INSTALL_RPATH
                              "$ORIGIN;$ORIGIN/../../nvidia/cu13/lib;$ORIGIN/../../nvidia/cuda_cupti/lib")
  set_target_properties(gpuexpect_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
  set_target_properties(gpuexpect_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  install(TARGETS gpuexpect_python LIBRARY DESTINATION gpuexpect)
  install(TARGETS gpuexpect_cli RUNTIME DESTINATION gpuexpect/bin)
  # With fmt, if that is a shared library here.
  install(TARGETS gpuexpect_core
          RUNTIME_DEPENDENCIES PRE_INCLUDE_REGEXES "^libfmt" PRE_EXCLUDE_REGEXES "."
          LIBRARY DESTINATION gpuexpect/lib)
  install(TARGETS ${GPUEXPECT_PRELOADED} LIBRARY DESTINATION gpuexpect/lib)
  return()
endif()

set(site "${PROJECT_BINARY_DIR}/python")
set_target_properties(gpuexpect_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${site}/gpuexpect")
file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" gpuexpect/*.py
     pytest_gpuexpect/*.py)
foreach(file IN LISTS files)
  configure_file("${file}" "${site}/${file}" COPYONLY)
endforeach()
file(CREATE_LINK ../../bin "${site}/gpuexpect/bin" SYMBOLIC)
file(WRITE "${site}/gpuexpect.dist-info/METADATA" "Name: gpuexpect\nVersion: ${PROJECT_VERSION}\n")
file(WRITE "${site}/gpuexpect.dist-info/entry_points.txt" "[pytest11]\ngpuexpect = pytest_gpuexpect\n")

# add_pytest(<name> <folder> <option of pytest>...)
function(add_pytest name folder)
  add_test(NAME Python.${name} COMMAND Python::Interpreter -B -m pytest -p no:cacheprovider -rs ${ARGN}
                                       "${CMAKE_CURRENT_SOURCE_DIR}/tests/${folder}")
  set_tests_properties(
    Python.${name}
    PROPERTIES LABELS ${folder} TIMEOUT 1800 ENVIRONMENT_MODIFICATION
               "PYTHONPATH=path_list_prepend:${site};PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/.deps/python-tools")
endfunction()
add_pytest(unit unit)
add_pytest(gpu gpu -m "not timed" --numprocesses=auto --maxprocesses=8)
add_pytest(gpu_timed gpu -m timed)
set_tests_properties(Python.unit PROPERTIES ENVIRONMENT "FRONTS_PROGRAM=$<TARGET_FILE:fronts_program>")
set_tests_properties(Python.gpu Python.gpu_timed
                     PROPERTIES RUN_SERIAL ON SKIP_REGULAR_EXPRESSION "= [0-9]+ skipped(, [0-9]+ deselected)? in ")
