// What each question needs, and access to a trace's passes that throws CannotJudge rather than hand
// over less.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

enum class Question : std::uint8_t {
  kListing,
  kOperations,
  kCalls,
  kModuleLoads,
  kLegacyStream,
  kRanges,
  kWaits,
  kHappensBefore,
  kIndependent,
  kForkAndJoin,
  kTiming,
  kBaseline,
  kCounters,
  kSamples,
  kMemory,
  kPaging,
};

struct QuestionNeeds {
  const char* name;
  EvidenceSet to_answer;
  // What it takes besides to say that something is not there: no wait, no order, no such kernel.
  EvidenceSet to_rule_out;
};

// In the order of Question.
inline constexpr auto kQuestions = [] {
  using E = Evidence;
  return std::array<QuestionNeeds, 16>{{
      {"a listing or a report", {E::kRecords}, {}},
      {"kernels, copies and memsets", {E::kRecords, E::kEnd, E::kAllWork}, {E::kOnlyHostLaunches}},
      {"calls", {E::kRecords, E::kEnd}, {}},
      {"module loads", {E::kRecords, E::kEnd, E::kModuleLoads, E::kFirstUse}, {}},
      {"streams by kind or handle", {E::kRecords, E::kStreamKinds}, {}},
      {"NVTX ranges and stream names", {E::kRanges}, {}},
      {"waits", {E::kRecords, E::kFirstUse}, {E::kWaits, E::kEnd, E::kKnownCalls}},
      {"one before another", {E::kRecords, E::kEnd, E::kOrder, E::kAllWork}, {E::kAllOrder}},
      {"independence",
       {E::kRecords, E::kEnd, E::kOrder, E::kAllWork},
       {E::kAllOrder, E::kWaits, E::kKnownCalls}},
      {"fork and join", {E::kRecords, E::kEnd, E::kOrder, E::kAllOrder, E::kAllWork}, {}},
      {"timing", {E::kRecords, E::kAllWork, E::kOnlyHostLaunches}, {}},
      {"a baseline's structure",
       {E::kRecords, E::kFirstUse, E::kOrder, E::kCounters, E::kAllWork},
       {E::kWaits, E::kEnd, E::kKnownCalls}},
      {"counters", {E::kRecords, E::kProfiling, E::kCounters}, {}},
      {"samples", {E::kRecords, E::kProfiling, E::kSamples}, {}},
      {"allocated memory", {E::kRecords, E::kEnd, E::kAllocations}, {E::kKnownCalls}},
      {"page faults and migrations", {E::kRecords, E::kEnd, E::kPaging}, {}},
  }};
}();

// The work that a question is about: operations of one kind, or of any. Work of another kind that a
// trace lacks cannot change the answer.
using AboutWork = std::optional<OperationKind>;

// Why the pass lacks the evidence, or nothing if it has it.
std::optional<std::string> WhyMissing(const Pass& pass, Evidence kind, AboutWork about = {});
const Gap* FindGap(const Pass& pass, Evidence kind);
// Unless the pass has a gap of that kind already.
void AddGap(Pass& pass, Evidence kind, std::string reason);

// Each throws CannotJudge with the reason for the first thing that is missing.
void RequireEvidence(const Pass& pass, Evidence kind, AboutWork about = {});
void RequireToAnswer(const Pass& pass, Question question, AboutWork about = {});
void RequireToRuleOut(const Pass& pass, Question question);

// Names a call that has no line to show, for a reason why something cannot be judged.
std::string CallAndThread(const Pass& pass, const Call& call);

// Null if there is none.
const Pass* FindPass(const Trace& trace, PassKind kind);
// The one that says what each call did: the held pass, or a whole program.
const Pass* FindDetailedPass(const Trace& trace);

// The detailed pass, with at least one call and what it takes to answer the question.
const Pass& HeldPass(const Trace& trace, Question question = Question::kListing,
                     AboutWork about = {});

// The same for a question about the calls themselves, to which "none" is an answer.
const Pass& PassForCalls(const Trace& trace);

// The timed passes: at least one, with no record lost. They need not do the same work. A whole
// program is its own, unless it was held or sampled, or has been split into steps.
std::vector<const Pass*> TimedPasses(const Trace& trace, AboutWork about = {});

// Whether it has a pass that ran freely.
bool HasTiming(const Trace& trace);

}  // namespace gpuexpect::detail
