// In a long table of calls or operations, most records differ from an earlier one only in when they
// happened. Each of those is stored as a few numbers, and docs/file-formats.md says which.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "trace/trace.h"

namespace gpuexpect::detail {

template <typename Record>
inline constexpr bool kMayRepeat = std::is_same_v<Record, Call> || std::is_same_v<Record, Op>;

// The earlier record's position, the start after that of the record just before, the duration, and
// for an operation its call after that of the record just before.
template <typename Record>
using Repeat = std::array<std::int64_t, std::is_same_v<Record, Op> ? 4 : 3>;

template <typename Record>
Repeat<Record> ToRepeat(const Record& record, Index earlier, const Record& previous) {
  Repeat<Record> repeat{earlier, record.start - previous.start, record.end - record.start};
  if constexpr (std::is_same_v<Record, Op>) repeat[3] = std::int64_t{record.call} - previous.call;
  return repeat;
}

template <typename Record>
Record FromRepeat(const Repeat<Record>& repeat, Record earlier, const Record& previous) {
  earlier.start = previous.start + repeat[1];
  earlier.end = earlier.start + repeat[2];
  if constexpr (std::is_same_v<Record, Op>)
    earlier.call = static_cast<Index>(previous.call + repeat[3]);
  return earlier;
}

// Without what a Repeat says.
template <typename Record>
Record WhatRepeats(Record record) {
  record.start = record.end = 0;
  if constexpr (std::is_same_v<Record, Op>) record.call = 0;
  return record;
}

}  // namespace gpuexpect::detail
