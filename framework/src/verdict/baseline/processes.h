// The processes that have recorded one body. All passes of a process share its luck, such as where
// its memory lies, which CPU core it has, and what its autotuner chose.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "verdict/compare.h"
#include "verdict/contribution.h"

namespace gpuexpect::detail {

class Processes {
 public:
  // `first` must outlive it. Throws CannotJudge as TakeSnapshot does.
  explicit Processes(const Trace& first);

  // Adds the process that `measure` gives, if it is of any use. Returns whether it is worth asking
  // for another.
  bool TakeAnother(const std::function<std::optional<Trace>(std::size_t nth)>& measure);

  [[nodiscard]] const Snapshot& first() const { return processes_.front().now; }
  [[nodiscard]] std::size_t size() const { return processes_.size(); }
  // How many were not disturbed.
  [[nodiscard]] std::size_t timed() const;
  // If all were.
  [[nodiscard]] std::optional<std::string> WhyDisturbed() const;

  // What they all show.
  Comparison Compare(const Baseline& baseline, const BaselineRules& rules, Confirmed confirmed);
  // In the latest comparison, for a baseline of that scope.
  [[nodiscard]] bool matched_without_helpers() const { return matched_without_helpers_; }

  [[nodiscard]] Contribution Contribute() const;

  // Results point into these, and into the first.
  [[nodiscard]] const std::vector<std::shared_ptr<const Trace>>& traces() const { return traces_; }

 private:
  struct Process {
    const Trace* trace = nullptr;
    Snapshot now;
  };

  const Trace& Keep(Trace trace);
  Process ProcessOf(const Trace& trace);
  std::optional<Comparison> MatchInOwnThreads(const Process& process, const Baseline& baseline,
                                              const BaselineRules& rules, Confirmed confirmed);

  std::vector<std::shared_ptr<const Trace>> traces_;
  std::vector<Process> processes_;
  std::size_t asked_ = 0;
  bool last_was_of_use_ = true;
  bool matched_without_helpers_ = false;
};

}  // namespace gpuexpect::detail
