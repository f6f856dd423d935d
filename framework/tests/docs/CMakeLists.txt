# Compiles every C++ example of the documentation. One with an #include stands at the top level, and
# any other in a function that has the names of context.h.
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

set(examples "#include \"docs/context.h\"\n")
set(count 0)
foreach(page IN LISTS pages)
  file(READ "${page}" rest)
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    set(code "// From ${page}.\n${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
    math(EXPR count "${count} + 1")
    if(code MATCHES "#include")
      string(APPEND examples "namespace example${count} {\n${code}}\n")
    else()
      string(APPEND examples "void Example${count}() {\n${code}}\n")
    endif()
  endwhile()
endforeach()
if(count EQUAL 0)
  message(FATAL_ERROR "No C++ example was found in the documentation")
endif()
file(CONFIGURE OUTPUT examples.cpp CONTENT "@examples@" @ONLY)

add_library(doc_examples OBJECT "${CMAKE_CURRENT_BINARY_DIR}/examples.cpp")
target_link_libraries(doc_examples PRIVATE test_support workloads gpuexpect::gpuexpect
                                           gpuexpect::benchmark)
target_compile_options(doc_examples PRIVATE -O0)
