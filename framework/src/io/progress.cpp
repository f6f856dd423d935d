#include "io/progress.h"

#include <unistd.h>

#include <cstdio>

namespace gpuexpect::detail {
namespace {

using namespace std::chrono_literals;

constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

Progress::Progress()
    : on_terminal_(isatty(STDERR_FILENO) != 0), next_(std::chrono::steady_clock::now() + 1s) {}

Progress::~Progress() {
  if (shown_) std::fputs(kEraseLine, stderr);
}

bool Progress::IsDue() const { return on_terminal_ && std::chrono::steady_clock::now() >= next_; }

void Progress::Show(const std::string& text) {
  next_ = std::chrono::steady_clock::now() + 200ms;
  shown_ = true;
  std::fputs((kEraseLine + ("gpuexpect: " + text)).c_str(), stderr);
}

}  // namespace gpuexpect::detail
