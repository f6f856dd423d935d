// Handwritten sightings of an audit.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "trace/sighting.h"

inline constexpr const char* kTestFile = "/project/tests/sort_test.cu";

inline gpuexpect::SourceLocation InFunction(const std::string& function,
                                            const std::string& file = "/project/src/sort.cu",
                                            int line = 10) {
  return {file, line, function, "sort_tests", 0};
}

// `frames` are innermost first, and a test's body calls the last.
inline gpuexpect::detail::Sighting WaitBelow(std::vector<gpuexpect::SourceLocation> frames,
                                             const std::string& call = "cudaStreamSynchronize") {
  frames.insert(frames.begin(), {"", 0, call, "libcudart.so.13", 0});
  frames.push_back(InFunction("Sort_Works_Test::TestBody()", kTestFile, 7));
  frames.push_back(InFunction("testing::Test::Run()", ""));
  frames.push_back(InFunction("main", "/project/tests/main.cpp"));
  gpuexpect::detail::Sighting sighting;
  sighting.call.name = gpuexpect::detail::Name(call);
  thread_local std::deque<std::vector<gpuexpect::SourceLocation>> lasting;
  const std::vector<gpuexpect::SourceLocation>& kept = lasting.emplace_back(std::move(frames));
  sighting.frames.assign(kept.begin(), kept.end());
  return sighting;
}
