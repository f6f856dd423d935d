#pragma once

#include <utility>

namespace gpuexpect::detail {

// A line of the user's test. As a defaulted last parameter it needs no debug information.
struct CallSite {
  const char* file = nullptr;
  int line = 0;

  static CallSite Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

// An argument that remembers where it was passed, for variadic functions, which cannot default a
// last parameter.
template <typename T>
struct Located {
  // NOLINTNEXTLINE(google-explicit-constructor): converting is its purpose.
  Located(T value, CallSite site = CallSite::Here()) : value(std::move(value)), site(site) {}

  T value;
  CallSite site;
};

}  // namespace gpuexpect::detail
