// What held each operation and call back in a timeline, and so the critical path and the slack.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/order/direct_edges.h"
#include "analysis/timing/timeline.h"

namespace gpuexpect::detail {

enum class Cause : std::uint8_t {
  kLaunch,     // The call that submitted the operation.
  kOperation,  // An operation that it is ordered after, or that the call waited for.
  kCopyQueue,  // An unrelated copy in the same direction, which it started right behind.
  kProgram,    // The thread's previous call.
};

struct Constraint {
  Index from = kNone;  // A task.
  Cause cause = Cause::kProgram;
  Nanos met = 0;  // When it stopped holding the task back.
};

// An operation or a call. A call that waits is two tasks: its entry, and its return.
struct Task {
  Index call = kNone;
  Index op = kNone;  // kNone for a call.
  Nanos start = 0;
  Nanos end = 0;
  Nanos slack = 0;  // How much later it could end without the whole run ending later.
  // Its part of Schedule::constraints.
  Index first_constraint = 0;
  Index constraint_count = 0;
};

// A stretch of the critical path.
struct Stretch {
  Index task = kNone;
  bool before = false;  // The gap before the task: host code, or the GPU getting round to it.
  Nanos time = 0;
};

// Covers what is in the recording's scope. The timeline must outlive it.
struct Schedule {
  explicit Schedule(const Timeline& timeline);

  // For an operation, its launch comes first.
  [[nodiscard]] Slice<Constraint> After(const Task& task) const {
    return {constraints.data() + task.first_constraint,
            constraints.data() + task.first_constraint + task.constraint_count};
  }
  // The constraint that was met last, or null.
  [[nodiscard]] const Constraint* Binding(const Task& task) const;

  std::vector<DirectEdge> edges;
  std::vector<Task> tasks;  // Each after those that constrain it.
  std::vector<Constraint> constraints;
  std::vector<Index> task_of_op;       // kNone if it is out of scope.
  std::vector<Stretch> critical_path;  // In time order.
};

}  // namespace gpuexpect::detail
