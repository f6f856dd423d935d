#pragma once

#include <chrono>
#include <string>

namespace gpuexpect::detail {

// A line on standard error that says how far a long task has got. On a terminal it shows after a
// second, and is erased at the end.
class Progress {
 public:
  // What goes to a file or a pipe: nothing, or a new line every few seconds.
  enum class Elsewhere : bool { kSilent, kLogged };

  explicit Progress(Elsewhere elsewhere = Elsewhere::kSilent);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // Whether it is time for a new text.
  [[nodiscard]] bool IsDue() const;
  void Show(const std::string& text);

 private:
  const bool on_terminal_;
  const Elsewhere elsewhere_;
  std::chrono::steady_clock::time_point next_;
  bool shown_ = false;
};

}  // namespace gpuexpect::detail
