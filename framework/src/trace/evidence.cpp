#include "trace/evidence.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <utility>

#include "support/spelling.h"
#include "trace/cuda_calls.h"
#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

// For a pass whose maker does not collect it. In the order of Evidence.
constexpr std::array<const char*, WordsFor(Evidence{}).size()> kNotCollected{
    "the recording does not say that its records are complete",
    "the recording cannot show every wait",
    "the recording does not say whether its code had run before",
    "the recording does not say how its calls order the streams",
    "the recording has no NVTX ranges or stream names",
    "the recording does not say that it has the program's end",
    "the recording may not show all the order between its streams",
    "the recording does not say whether its GPU can be profiled",
    "the recording does not say that its counters are complete",
    "the recording does not say that its samples are complete",
    "the trace does not say which kind of stream each is. Use `gpuexpect record`",
    "the trace does not show the modules that CUDA loads on first use. Use `gpuexpect record`",
    "the recording does not have its streams' priorities",
    "the recording does not have page faults and migrations. Record collects them for a whole "
    "body, and with no warm-up only if the managed memory is older than the body",
    "the recording does not have the sizes of allocations. Record it again with gpuexpect",
    "the recording does not say what each call did",
    "the recording does not say that it has the work of each call",
    "the recording does not say whether kernels launch work from the device",
    nullptr};

std::string WhyUnexplained(const Pass& pass, const Call& call) {
  if (call.name.str().empty())
    return "the trace shows a synchronise or a copy that can wait, but lacks the call that made it";
  const CallFacts& facts = FactsOf(call);
  if (!facts.known) {
    return fmt::format(
        "gpuexpect does not know what {} does, and it may enqueue work or wait. Upgrade gpuexpect",
        call.name.str());
  }
  if (Queries(facts.action)) {
    return fmt::format(
        "{} is called again as GPU work ends, which may be a polling loop. Use `gpuexpect record`",
        call.name.str());
  }
  // A thread that runs on beside the body may just have entered the call when the body returned.
  return fmt::format("the trace has a call to {}, but not {}", CallAndThread(pass, call),
                     MakesWork(facts.action) ? "the work that it enqueued" : "what it did");
}

bool MayHideWork(const Call& call, AboutWork about) {
  if (call.name.str().empty()) return false;
  const CallFacts& facts = FactsOf(call);
  switch (facts.action) {
    case Action::kLaunch:
      return !about || about == OperationKind::kKernel;
    case Action::kCopy:
      return !about || about == OperationKind::kCopy;
    case Action::kMemset:
      return !about || about == OperationKind::kMemset;
    default:
      return !facts.known || MakesWork(facts.action);
  }
}

// Whether it waits or not depends on what is pending, so work that a trace lacks can hide its wait.
bool WaitsOnlyIfBusy(const Call& call) {
  const CallFacts& facts = FactsOf(call);
  return facts.drains_device || facts.action == Action::kCopy || Queries(facts.action);
}

bool IsAsynchronousMemset(const Call& call) {
  const CallFacts& facts = FactsOf(call);
  return facts.action == Action::kMemset && !facts.blocking_form;
}

// The first call that the pass does not explain, and that can change what this evidence says.
const Call* FindUnexplained(const Pass& pass, Evidence kind, AboutWork about) {
  const Call* lost_memset = nullptr;  // It cannot have waited itself.
  for (const Call& call : pass.calls) {
    if (lost_memset != nullptr && WaitsOnlyIfBusy(call)) return lost_memset;
    // Order inside a range can come from outside it.
    if ((call.out_of_scope && kind != Evidence::kAllOrder) || !IsUnexplained(call)) continue;
    if (kind == Evidence::kKnownCalls && IsAsynchronousMemset(call)) {
      lost_memset = &call;
    } else if (kind != Evidence::kAllWork || MayHideWork(call, about)) {
      return &call;
    }
  }
  return nullptr;
}

// What the calls and operations themselves say against evidence that the pass collects.
std::optional<std::string> Contradiction(const Pass& pass, Evidence kind, AboutWork about) {
  if (kind == Evidence::kOnlyHostLaunches) {
    for (const Op& op : pass.ops) {
      if (!op.launches_work || !pass.InScope(op)) continue;
      return fmt::format(
          "{} can launch kernels or graphs from the device, and CUPTI does not trace those",
          QualifiedName(op.name.str()));
    }
  }
  if (kind == Evidence::kAllocations) {
    for (const MemoryChange& change : pass.memory) {
      const Call& call = pass.calls[change.call];
      if (!change.size_unknown || call.out_of_scope) continue;
      return fmt::format("CUDA does not say how much memory {} {}", CallAndThread(pass, call),
                         change.frees ? "frees" : "allocates");
    }
  }
  const bool about_calls =
      kind == Evidence::kKnownCalls || kind == Evidence::kAllWork || kind == Evidence::kAllOrder;
  if (!about_calls || pass.kind == PassKind::kTimed) return std::nullopt;
  const Call* call = FindUnexplained(pass, kind, about);
  return call != nullptr ? std::optional(WhyUnexplained(pass, *call)) : std::nullopt;
}

void RequireEach(const Pass& pass, EvidenceSet kinds, AboutWork about) {
  for (const Evidence kind : Members<Evidence>()) {
    if (kinds.Contains(kind)) RequireEvidence(pass, kind, about);
  }
}

const QuestionNeeds& NeedsOf(Question question) {
  return kQuestions.at(static_cast<std::size_t>(question));
}

}  // namespace

std::string CallAndThread(const Pass& pass, const Call& call) {
  const bool on_other_thread =
      call.thread < pass.threads.size() && pass.threads[call.thread].role == ThreadRole::kOther;
  return call.name.str() + (on_other_thread ? " on another thread than the main one" : "");
}

const Pass* FindPass(const Trace& trace, PassKind kind) {
  const auto found = std::find_if(trace.passes.begin(), trace.passes.end(),
                                  [&](const Pass& pass) { return pass.kind == kind; });
  return found == trace.passes.end() ? nullptr : &*found;
}

const Pass* FindDetailedPass(const Trace& trace) {
  const Pass* held = FindPass(trace, PassKind::kHeld);
  return held != nullptr ? held : FindPass(trace, PassKind::kProgram);
}

const Gap* FindGap(const Pass& pass, Evidence kind) {
  const auto found = std::find_if(pass.gaps.begin(), pass.gaps.end(),
                                  [&](const Gap& gap) { return gap.kind == kind; });
  return found == pass.gaps.end() ? nullptr : &*found;
}

void AddGap(Pass& pass, Evidence kind, std::string reason) {
  if (FindGap(pass, kind) == nullptr) pass.gaps.push_back({kind, std::move(reason)});
}

std::optional<std::string> WhyMissing(const Pass& pass, Evidence kind, AboutWork about) {
  if (const Gap* gap = FindGap(pass, kind)) return gap->reason;
  if (!pass.collected.Contains(kind) && kind != Evidence::kTrivialCalls)
    return kNotCollected.at(static_cast<std::size_t>(kind));
  return Contradiction(pass, kind, about);
}

void RequireEvidence(const Pass& pass, Evidence kind, AboutWork about) {
  if (const std::optional<std::string> reason = WhyMissing(pass, kind, about))
    throw CannotJudge(*reason);
}

void RequireToAnswer(const Pass& pass, Question question, AboutWork about) {
  RequireEach(pass, NeedsOf(question).to_answer, about);
}

void RequireToRuleOut(const Pass& pass, Question question) {
  RequireEach(pass, NeedsOf(question).to_rule_out, std::nullopt);
}

const Pass& HeldPass(const Trace& trace, Question question, AboutWork about) {
  const Pass* held = FindDetailedPass(trace);
  if (held == nullptr && FindPass(trace, PassKind::kRaces) != nullptr)
    throw CannotJudge("the trace was made to find races, and only `gpuexpect races` can judge it");
  if (held == nullptr) throw CannotJudge("the recording has no held pass");
  RequireToAnswer(*held, question, about);
  if (held->calls.empty()) {
    throw CannotJudge("the recording is empty: the body made no CUDA call");
  }
  if (std::all_of(held->calls.begin(), held->calls.end(),
                  [](const Call& call) { return call.out_of_scope; })) {
    throw CannotJudge("the body made no CUDA call in that NVTX range");
  }
  return *held;
}

const Pass& PassForCalls(const Trace& trace) {
  // An imported trace can also be empty because its profiler was not told to trace CUDA.
  const Pass* pass = FindDetailedPass(trace);
  if (pass == nullptr || (pass->kind != PassKind::kHeld && pass->calls.empty()))
    return HeldPass(trace);
  RequireToAnswer(*pass, Question::kListing);
  return *pass;
}

bool HasTiming(const Trace& trace) {
  const Pass* program = FindPass(trace, PassKind::kProgram);
  if (program == nullptr) return FindPass(trace, PassKind::kTimed) != nullptr;
  if (program->sampled) return false;
  return std::none_of(program->calls.begin(), program->calls.end(), [](const Call& call) {
    return call.holding == Holding::kHeld && !call.out_of_scope;
  });
}

std::vector<const Pass*> TimedPasses(const Trace& trace, AboutWork about) {
  const Pass* program = FindPass(trace, PassKind::kProgram);
  if (program != nullptr && FindPass(trace, PassKind::kTimed) == nullptr) {
    RequireToAnswer(*program, Question::kTiming, about);
    if (HasTiming(trace)) return {program};
    throw CannotJudge(program->sampled
                          ? "sampling can change the times. Record again without --sample"
                          : "holding the streams changes the times. Record again without --hold");
  }
  std::vector<const Pass*> timed;
  for (const Pass& pass : trace.passes) {
    if (pass.kind != PassKind::kTimed) continue;
    RequireEvidence(pass, Evidence::kRecords);
    timed.push_back(&pass);
  }
  if (timed.empty()) {
    throw CannotJudge(fmt::format("the recording has no timed pass; {} leave them out",
                                  Spelt("Once() and Passes(0)", "once=True and passes=0")));
  }
  // Only the held pass knows what the calls and kernels can do.
  const Pass* held = FindDetailedPass(trace);
  if (held != nullptr) RequireToAnswer(*held, Question::kTiming, about);
  return timed;
}

}  // namespace gpuexpect::detail
