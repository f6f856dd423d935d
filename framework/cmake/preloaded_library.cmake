# gpuexpect_add_preloaded_library(<target> <folder>)
#
# A library from the sources of that folder under src/, for LD_PRELOAD. It goes wherever
# gpuexpect_core does, so it is listed in GPUEXPECT_PRELOADED.
set(GPUEXPECT_PRELOADED "")
function(gpuexpect_add_preloaded_library target folder)
  file(GLOB sources CONFIGURE_DEPENDS "src/${folder}/*.cpp")
  add_library(${target} SHARED ${sources})
  target_include_directories(${target} PRIVATE src)
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  # Any program may load it: one with no sanitizer, or one that brings a newer C++ library.
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all -static-libstdc++
                      "LINKER:--exclude-libs,ALL")
  add_dependencies(gpuexpect_core ${target})
  set(GPUEXPECT_PRELOADED ${GPUEXPECT_PRELOADED} ${target} PARENT_SCOPE)
endfunction()
