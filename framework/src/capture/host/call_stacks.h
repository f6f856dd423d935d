#pragma once

#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Return addresses, or else the text of a Python traceback.
struct RawStack {
  std::vector<void*> addresses;
  std::string python;

  bool operator<(const RawStack& other) const {
    return std::tie(addresses, python) < std::tie(other.addresses, other.python);
  }
};

RawStack CurrentStack();

// Gives the frames between CUPTI's callback and gpuexpect's call of the body. Files below the
// working directory are relative to it. Not thread-safe.
std::shared_ptr<const Stack> Symbolize(const RawStack& raw);

// Relative to the working directory, if it is below that.
std::string ShortPath(const char* file);

}  // namespace gpuexpect::detail
