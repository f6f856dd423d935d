#include "support/progress.h"

#include <unistd.h>

#include <cstdio>

namespace gpuexpect::detail {
namespace {

using namespace std::chrono_literals;

constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

Progress::Progress(Elsewhere elsewhere)
    : on_terminal_(isatty(STDERR_FILENO) != 0),
      elsewhere_(elsewhere),
      next_(std::chrono::steady_clock::now() + 1s) {}

Progress::~Progress() {
  if (shown_) std::fputs(kEraseLine, stderr);
}

bool Progress::IsDue() const {
  return (on_terminal_ || elsewhere_ == Elsewhere::kLogged) &&
         std::chrono::steady_clock::now() >= next_;
}

void Progress::Show(const std::string& text) {
  next_ = std::chrono::steady_clock::now() + (on_terminal_ ? 200ms : 5s);
  shown_ = on_terminal_;
  const std::string line = "gpuexpect: " + text;
  std::fputs((on_terminal_ ? kEraseLine + line : line + "\n").c_str(), stderr);
}

}  // namespace gpuexpect::detail
