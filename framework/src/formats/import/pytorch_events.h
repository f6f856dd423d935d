// The events of a PyTorch profiler trace that matter here, read without holding the file in memory.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "support/input_file.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

struct ProfilerEvent {
  enum class Category : std::uint8_t {
    kOther,
    kCall,
    kKernel,
    kCopy,
    kMemset,
    kSync,
    kAnnotation,
    kOperator
  };
  static constexpr std::int64_t kAbsent = -1;

  Category category = Category::kOther;
  Name name;
  Nanos start = 0;
  Nanos end = 0;
  std::int64_t thread = 0;
  std::int64_t correlation = kAbsent;
  std::int64_t callback_id = kAbsent;  // Of a call, in CUPTI.
  std::int64_t device = 0;
  std::int64_t stream = kAbsent;
  // For a wait for an event: the call that recorded it, and on which stream.
  std::int64_t record_correlation = kAbsent;
  std::int64_t record_stream = kAbsent;
  std::int64_t bytes = 0;
  std::int64_t registers = 0;
  std::int64_t shared_bytes = 0;
  LaunchShape shape;
};

struct ProfilerOperator {
  Name name;
  Nanos start = 0;
  Nanos end = 0;
  std::int64_t thread = 0;
  bool is_backward = false;
};

struct ProfilerEvents {
  std::deque<ProfilerEvent> events;  // In the file's order, without the operators.
  std::deque<ProfilerOperator> operators;
  std::vector<std::string> device_names;
  int driver_version = 0;
};

// Nothing if the file is no such trace. It can then be rewound. Throws Error if it is a damaged
// one.
std::optional<ProfilerEvents> ReadProfilerEvents(InputFile& file);

}  // namespace gpuexpect::detail
