#include <fmt/format.h>
#include <gpuexpect/recording.h>

#include <algorithm>
#include <ostream>
#include <utility>

#include "analysis/blame.h"
#include "analysis/waits/waits.h"
#include "api/counts.h"
#include "api/recording_access.h"
#include "capture/python_reader.h"
#include "formats/import/load_trace.h"
#include "formats/trace_file.h"
#include "report/text/call_text.h"
#include "report/text/phrases.h"
#include "report/text/schedule_text.h"
#include "report/text/wait_text.h"
#include "trace/evidence.h"
#include "trace/ranges.h"
#include "trace/select.h"
#include "trace/select_calls.h"

namespace gpuexpect {

namespace detail {

Recording RecordingAccess::FromTrace(Trace trace) {
  Recording recording;
  recording.trace_ = std::make_shared<const Trace>(std::move(trace));
  return recording;
}

Recording RecordingAccess::Unrecorded(std::string reason) {
  Recording recording;
  recording.why_not_recorded_ = std::move(reason);
  return recording;
}

const Trace& RecordingAccess::TraceOf(const Recording& recording) {
  if (!recording.trace_) throw NotRecorded(recording.why_not_recorded_);
  return *recording.trace_;
}

bool IsOfPython(const Trace& trace) {
  // A body that makes no CUDA call leaves no frame to tell by.
  if (trace.made_here && HasPythonReader()) return true;
  return std::any_of(trace.passes.begin(), trace.passes.end(), [](const Pass& pass) {
    return std::any_of(pass.calls.begin(), pass.calls.end(), &IsFromPython);
  });
}

void RethrowAt(CallSite site, const CannotJudge& error) {
  const std::string place =
      site.file != nullptr ? fmt::format("{}:{}: ", site.file, site.line) : "";
  throw CannotJudge(fmt::format("{}cannot judge: {}", place, error.what()));
}

namespace {

std::vector<Index> SelectWork(const Pass& pass, const Selector& selector) {
  const SelectorSpec& spec = SpecOf(selector);
  std::vector<Index> selected = Select(pass, spec);
  if (selected.empty()) RequireToRuleOut(pass, Question::kOperations);
  return selected;
}

}  // namespace
}  // namespace detail

using detail::RecordingAccess;
using detail::Trace;

Recording Recording::Load(const std::string& path) {
  return RecordingAccess::FromTrace(detail::LoadTrace(path));
}

void Recording::Save(const std::string& path) const {
  detail::SaveTrace(RecordingAccess::TraceOf(*this), path);
}

std::optional<std::string> Recording::WhyNotRecorded() const {
  return trace_ ? std::nullopt : std::optional(why_not_recorded_);
}

std::vector<Wait> Recording::Waits(const std::vector<Allow>& allowed, Site site) const {
  std::vector<detail::AllowanceSpec> specs;
  specs.reserve(allowed.size());
  for (const Allow& allow : allowed) specs.push_back(SpecOf(allow));
  return Ask(*this, site, [&](const Trace& trace) {
    // Holding the streams fills the launch queue at about a thousand launches. An ordinary step of
    // an array library has more.
    if (IsOfPython(trace)) specs.push_back(SpecOf(Allow::QueueFull()));
    std::vector<Wait> waits;
    detail::EarlyWaits early(trace);
    for (const detail::HostWait& wait : UnallowedWaits(trace, specs))
      waits.push_back(ExplainWait(wait, early.Of(wait)));
    return waits;
  });
}

std::vector<Operation> Recording::Operations(const Selector& selector, Site site) const {
  return Ask(*this, site, [&](const Trace& trace) {
    const detail::Pass& pass =
        HeldPass(trace, detail::Question::kOperations, SpecOf(selector).kind);
    std::vector<Operation> operations;
    for (const detail::Index index : detail::SelectWork(pass, selector)) {
      operations.push_back(ToOperation(pass, index));
    }
    return operations;
  });
}

std::size_t Recording::Count(const Selector& selector, Site site) const {
  return Ask(*this, site,
             [&](const Trace& trace) { return RunWithMostOf(trace, SpecOf(selector)).amount; });
}

std::vector<ApiCall> Recording::Calls(const CallSelector& selector, Site site) const {
  return Ask(*this, site, [&](const Trace& trace) {
    const detail::Pass& pass = *RunWithMostOf(trace, SpecOf(selector)).pass;
    std::vector<ApiCall> calls;
    for (const detail::Index index : SelectCalls(pass, SpecOf(selector)))
      calls.push_back(ToApiCall(pass, index));
    return calls;
  });
}

std::size_t Recording::Count(const CallSelector& selector, Site site) const {
  return Ask(*this, site,
             [&](const Trace& trace) { return RunWithMostOf(trace, SpecOf(selector)).amount; });
}

Recording Recording::In(const std::string& range, std::optional<std::size_t> occurrence,
                        Site site) const {
  if (!trace_) return *this;  // So that the expectation that follows can skip.
  return Ask(*this, site, [&](const Trace& trace) {
    return RecordingAccess::FromTrace(Narrowed(trace, {range, occurrence}));
  });
}

std::vector<std::string> Recording::UnbalancedRanges(Site site) const {
  return Ask(*this, site, [](const Trace& trace) {
    const detail::Pass* held = FindDetailedPass(trace);
    if (held == nullptr) throw CannotJudge("the recording has no held pass");
    RequireToAnswer(*held, detail::Question::kRanges);
    return detail::UnbalancedRanges(*held);
  });
}

std::ostream& operator<<(std::ostream& out, const Recording& recording) {
  if (const auto reason = recording.WhyNotRecorded())
    return out << "no recording (" << *reason << ")";
  return out << WorkPhrase(RecordingAccess::TraceOf(recording));
}

}  // namespace gpuexpect
