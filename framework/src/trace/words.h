// The words that stand for enum members in files and on the command line. They are part of the
// file formats: add to a list, never respell or reorder it.
#pragma once

#include <gpuexpect/findings.h>

#include <array>
#include <optional>
#include <string_view>

#include "trace/trace.h"

namespace gpuexpect::detail {

// NOLINTBEGIN(readability-named-parameter): the parameter only picks the overload.
constexpr auto WordsFor(OperationKind) { return std::array{"kernel", "copy", "memset"}; }
constexpr auto WordsFor(Direction) { return std::array{"unknown", "h2d", "d2h", "d2d", "h2h"}; }
constexpr auto WordsFor(MemoryKind) {
  return std::array{"unknown", "pageable", "pinned", "device", "array", "managed"};
}
constexpr auto WordsFor(StreamKind) {
  return std::array{"unknown", "blocking", "non-blocking", "legacy", "per-thread"};
}
constexpr auto WordsFor(Action) {
  return std::array{"none",          "launch",      "graph-launch", "copy",         "memset",
                    "host-function", "stream-work", "wait-value",   "record-event", "wait-event",
                    "sync-stream",   "sync-event",  "sync-device",  "query-stream", "query-event",
                    "begin-capture", "end-capture", "host-access",  "tell-thread",  "hear-thread"};
}
constexpr auto WordsFor(OccupancyLimit) {
  return std::array{"none", "registers", "shared memory", "block size"};
}
constexpr auto WordsFor(Outcome) { return std::array{"succeeded", "not-ready", "failed"}; }
constexpr auto WordsFor(StallPlace) {
  return std::array{"in-call", "polling", "after-call", "bystander"};
}
constexpr auto WordsFor(Evidence) {
  return std::array{
      "records",      "waits",        "first-use",          "order",        "ranges",
      "end",          "all-order",    "profiling",          "counters",     "samples",
      "stream-kinds", "module-loads", "priorities",         "paging",       "allocations",
      "known-calls",  "all-work",     "only-host-launches", "trivial-calls"};
}
constexpr auto WordsFor(ThreadRole) { return std::array{"main", "other", "autograd", "apart"}; }
constexpr auto WordsFor(PassKind) {
  return std::array{"held", "queue-check", "timed", "program", "memory", "races"};
}
constexpr auto WordsFor(AccessKind) {
  return std::array{"read", "write", "atomic", "allocate", "free"};
}
constexpr auto WordsFor(Unseen) {
  return std::array{"nothing",          "tensor-load",    "tensor-store",  "texture",
                    "surface",          "constant",       "array",         "device-launch",
                    "device-heap",      "graph-node",     "host-function", "other-call",
                    "not-patched",      "no-room",        "too-scattered", "unfinished",
                    "host-instruction", "many-conflicts", "other-thread",  "openmp-worker",
                    "any-thread"};
}
constexpr auto WordsFor(Allocator) {
  return std::array{"plain", "pinned", "managed", "stream-ordered", "virtual"};
}
constexpr auto WordsFor(Holding) { return std::array{"free", "skipped", "held"}; }
constexpr auto WordsFor(WaitKind) {
  return std::array{"other",       "synchronize",   "poll",       "pageable copy",
                    "host copy",   "blocking call", "free",       "device setting",
                    "module load", "local memory",  "queue full", "host code"};
}
constexpr auto WordsFor(Link) {
  return std::array{"stream", "event", "legacy stream", "graph", "host wait"};
}
constexpr auto WordsFor(CriticalStep::Kind) {
  return std::array{"operation", "call", "host code", "GPU delay"};
}
constexpr auto WordsFor(AdviceKind) {
  return std::array{
      "ordered",          "host waited",         "launched too slowly",    "queued behind copy",
      "not co-scheduled", "low copy throughput", "low kernel concurrency", "idle gap"};
}
// NOLINTEND(readability-named-parameter)

template <typename Enum>
constexpr std::string_view Word(Enum member) {
  return WordsFor(member).at(static_cast<std::size_t>(member));
}

// Every member, in order.
template <typename Enum>
constexpr auto Members() {
  std::array<Enum, WordsFor(Enum{}).size()> members{};
  for (std::size_t at = 0; at < members.size(); ++at) members[at] = static_cast<Enum>(at);
  return members;
}

template <typename Enum>
constexpr std::optional<Enum> FromWord(std::string_view word) {
  constexpr auto kWords = WordsFor(Enum{});
  for (std::size_t at = 0; at < kWords.size(); ++at) {
    if (word == kWords[at]) return static_cast<Enum>(at);
  }
  return std::nullopt;
}

// The member that a field of a file names. Throws Error, with the place, for any other word.
template <typename Enum, typename Field>
Enum MemberIn(const Field& field) {
  return static_cast<Enum>(field.PositionIn(WordsFor(Enum{})));
}

}  // namespace gpuexpect::detail
