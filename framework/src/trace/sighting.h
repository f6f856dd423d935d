// What an audit sees of one test.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>

#include "trace/lasting_frames.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

enum class AuditRule : std::uint8_t { kWait, kDefaultStream, kPageableCopy, kLeak };
using AuditRules = std::set<AuditRule>;

constexpr auto WordsFor(AuditRule /*rule*/) {
  return std::array{"wait", "default-stream", "pageable-copy", "leak"};
}

struct AuditOptions {
  AuditRules rules;
  // Whether the calling thread is initialising a static variable.
  bool (*in_static_initializer)() = nullptr;
};

// The frames that are destroying an object, each with how many others its line has just destroyed.
// It leaves out those with none.
using LaterObjects = std::map<const SourceLocation*, int>;

// The calls from one call stack that broke one rule.
struct Sighting {
  AuditRule rule = AuditRule::kWait;
  // They did not break the rule on the default stream, but only because of the stream they named.
  bool avoided = false;
  // With its name, action and form. It is `unexplained` if it is not known what it does.
  Call call;
  LastingFrames frames;
  LaterObjects later_objects;  // Of a free.
  Op copy;                     // If the call is one, only its direction and its kinds of memory.
  std::uint64_t leaked_blocks = 0;
  std::uint64_t leaked_bytes = 0;

  [[nodiscard]] bool QueriesForAWait() const {
    return rule == AuditRule::kWait && Queries(call.action);
  }
};

}  // namespace gpuexpect::detail
