// Takes each occurrence of an NVTX range in a program as one run of a body.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "trace/ranges.h"

namespace gpuexpect::detail {

// Marks the calls of the range's first occurrences as `record --skip` does. Throws as Steps does.
void SkipFirstSteps(Trace& program, const std::string& range_glob, std::size_t count);

class Steps {
 public:
  // `program` must outlive this. Occurrences without a call, and those that --skip left out, are no
  // steps. Throws CannotJudge if there is none, and Error if it is not a whole program's trace.
  Steps(const Trace& program, const std::string& range_glob);

  [[nodiscard]] std::size_t size() const { return steps_.size(); }

  // A program that does nothing else. As for Record, what came before it counts as finished.
  [[nodiscard]] Trace Alone(std::size_t number) const;

  // Like Record's trace: a step that does the most usual work stands for the held pass, and the
  // steps are the timed passes. If most of them do that work, the others are not timed. Nor are
  // first steps whose GPU work does not come again. The program's first step is a warm-up, so it is
  // never among the trace's other steps.
  [[nodiscard]] Trace AsSamples() const;

 private:
  // Only its calls and operations, and what they name.
  [[nodiscard]] Pass Cut(const Occurrence& step) const;
  [[nodiscard]] Pass Timed(const Occurrence& step) const;
  // Hashes, which are equal for steps that do the same.
  [[nodiscard]] std::size_t GpuWorkOf(const Occurrence& step) const;
  [[nodiscard]] std::size_t WorkOf(const Occurrence& step) const;
  [[nodiscard]] std::size_t StepsThatSetUp() const;

  const Trace& trace_;
  const Pass& pass_;
  std::vector<Occurrence> steps_;
  bool has_first_step_ = true;  // Unless --skip left it out.
};

}  // namespace gpuexpect::detail
