#pragma once

#include <chrono>
#include <string>

namespace gpuexpect::detail {

// A line on standard error that says how far a long task has got. It shows only on a terminal, only
// after a second, and is erased at the end.
class Progress {
 public:
  Progress();
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // Whether it is time for a new text.
  [[nodiscard]] bool IsDue() const;
  void Show(const std::string& text);

 private:
  const bool on_terminal_;
  std::chrono::steady_clock::time_point next_;
  bool shown_ = false;
};

}  // namespace gpuexpect::detail
