#include "formats/import/pytorch_import.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "formats/import/missing_work.h"
#include "formats/import/polling_loops.h"
#include "formats/import/pytorch_events.h"
#include "trace/cuda_calls.h"
#include "trace/stream_rules.h"
#include "trace/symbols.h"
#include "trace/tidying.h"

namespace gpuexpect::detail {
namespace {

using Event = ProfilerEvent;
using Category = Event::Category;
using Events = std::vector<const Event*>;

// A copy is named like "Memcpy HtoD (Pageable -> Device)", and a memset like "Memset (Device)".
MemoryKind MemoryKindIn(const Name& name, const char* pattern) {
  constexpr std::array kWords{"Unknown", "Pageable", "Pinned", "Device", "Array", "Managed"};
  for (std::size_t kind = 0; kind < kWords.size(); ++kind) {
    if (name.Has(fmt::format(fmt::runtime(pattern), kWords.at(kind))))
      return static_cast<MemoryKind>(kind);
  }
  return MemoryKind::kUnknown;
}

Direction DirectionIn(const Name& name) {
  if (name.Has("HtoH")) return Direction::kHostToHost;
  if (name.Has("Hto")) return Direction::kHostToDevice;
  if (name.Has("toH")) return Direction::kDeviceToHost;
  return name.Has("to") ? Direction::kDeviceToDevice : Direction::kUnknown;
}

Op ToOp(const Event& event) {
  const auto count = [](std::int64_t value) {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(0, value));
  };
  Op op;
  op.start = event.start;
  op.end = event.end;
  if (event.category == Category::kKernel) {
    op.name = event.name;
    op.shape = event.shape;
    op.resources.registers_per_thread = static_cast<std::uint32_t>(count(event.registers));
    op.resources.static_shared_bytes = static_cast<std::uint32_t>(count(event.shared_bytes));
    return op;
  }
  op.bytes = count(event.bytes);
  if (event.category == Category::kMemset) {
    op.kind = OperationKind::kMemset;
    op.destination = MemoryKindIn(event.name, "({}");
    return op;
  }
  op.kind = OperationKind::kCopy;
  op.direction = DirectionIn(event.name);
  op.source = MemoryKindIn(event.name, "({}");
  op.destination = MemoryKindIn(event.name, "-> {}");
  return op;
}

// The outermost PyTorch operator that each thread is in, which stands in for a call stack.
class Operators {
 public:
  explicit Operators(const std::deque<ProfilerOperator>& all) {
    std::vector<const ProfilerOperator*> sorted;
    sorted.reserve(all.size());
    for (const ProfilerOperator& one : all) sorted.push_back(&one);
    std::sort(sorted.begin(), sorted.end(), [](const auto* a, const auto* b) {
      return std::tie(a->start, b->end) < std::tie(b->start, a->end);
    });
    for (const ProfilerOperator* one : sorted) {
      auto& outermost = by_thread_[one->thread];
      if (outermost.empty() || outermost.back()->end <= one->start) outermost.push_back(one);
      if (!one->is_backward) continue;
      backward_.emplace(one->start, one->thread);
      backward_threads_.insert(one->thread);
    }
  }

  std::shared_ptr<const Stack> StackOf(const Event& call) {
    const auto& outermost = by_thread_[call.thread];
    const auto after =
        std::partition_point(outermost.begin(), outermost.end(),
                             [&](const auto* one) { return one->start <= call.start; });
    if (after == outermost.begin() || (*std::prev(after))->end < call.end) return nullptr;
    const std::string& name = (*std::prev(after))->name.str();
    std::shared_ptr<const Stack>& stack = stacks_[&name];
    if (!stack) stack = std::make_shared<const Stack>(Stack{{"", 0, name, kOperatorModule, 0}});
    return stack;
  }

  // PyTorch runs backward() on a thread of its own, while the caller's annotation stays open.
  [[nodiscard]] bool HasBackwardOnAnotherThread(const Event& annotation) const {
    const auto first = backward_.lower_bound(annotation.start);
    return first != backward_.end() && first->first <= annotation.end &&
           first->second != annotation.thread;
  }

  [[nodiscard]] bool RunsBackward(std::int64_t thread) const {
    return backward_threads_.count(thread) != 0;
  }

 private:
  std::set<std::int64_t> backward_threads_;
  std::map<std::int64_t, std::vector<const ProfilerOperator*>> by_thread_;
  std::map<Nanos, std::int64_t> backward_;  // The thread, by start.
  std::unordered_map<const std::string*, std::shared_ptr<const Stack>> stacks_;
};

class Importer {
 public:
  explicit Importer(const ProfilerEvents& file) : operators_(file.operators) {
    for (const ProfilerOperator& one : file.operators) origin_ = std::min(origin_, one.start);
    for (const Event& event : file.events) {
      by_category_[event.category].push_back(&event);
      origin_ = std::min(origin_, event.start);
      if (event.category == Category::kSync) {
        syncs_[event.correlation] = &event;
        if (event.record_correlation >= 0 && event.record_stream >= 0)
          awaited_[event.record_correlation] = &event;
      } else if (event.category >= Category::kKernel && event.category <= Category::kMemset) {
        work_[event.correlation].push_back(&event);
        devices_.insert(event.device);
      }
    }
  }

  Pass Import() && {
    pass_.kind = PassKind::kProgram;
    pass_.collected = {Evidence::kRecords,  Evidence::kWaits,           Evidence::kFirstUse,
                       Evidence::kOrder,    Evidence::kRanges,          Evidence::kEnd,
                       Evidence::kAllOrder, Evidence::kCounters,        Evidence::kKnownCalls,
                       Evidence::kAllWork,  Evidence::kOnlyHostLaunches};

    for (const auto& [event, work] : CallsInOrder()) {
      Call& call = pass_.calls.emplace_back();
      if (event.category == Category::kCall) {
        call.name = call_names_.Get(event.name.str());
        call.stack = operators_.StackOf(event);
      }
      call.thread = ThreadNumber(event.thread);
      call.start = event.start - origin_;
      call.end = event.end - origin_;
      if (event.category == Category::kSync) {
        call.unexplained = true;
      } else {
        work.empty() ? DescribeOrder(event, call) : AddWork(work, call);
      }
    }
    for (const Event* event : by_category_[Category::kAnnotation]) {
      pass_.ranges.push_back({event->name,
                              {},
                              ThreadNumber(event->thread),
                              event->start - origin_,
                              event->end - origin_,
                              operators_.HasBackwardOnAnotherThread(*event)});
    }
    SortRanges(pass_.ranges);
    AddThreads();
    AddPollingLoops(pass_);
    AddGaps();
    return std::move(pass_);
  }

  [[nodiscard]] std::int64_t first_device() const {
    return devices_.empty() ? 0 : *devices_.begin();
  }

 private:
  // Each with its work. Work with no call gets a stand-in, placed no later than any call that was
  // numbered after it, so that its stream's order stays true.
  std::vector<std::pair<Event, Events>> CallsInOrder() {
    std::vector<std::pair<Event, Events>> calls;
    std::map<std::int64_t, Nanos> starts;  // By correlation.
    for (const Event* event : by_category_[Category::kCall]) {
      auto work = event->correlation >= 0 ? work_.extract(event->correlation)
                                          : decltype(work_)::node_type();
      calls.emplace_back(*event, work ? std::move(work.mapped()) : Events());
      starts.emplace(event->correlation, event->start);
    }
    for (const auto& [correlation, work] : work_) {
      const auto next = correlation >= 0 ? starts.upper_bound(correlation) : starts.end();
      for (const Event* event : work) {
        Event stand_in;
        stand_in.correlation = correlation;
        stand_in.thread = Event::kAbsent;
        stand_in.start = stand_in.end =
            next != starts.end() ? std::min(event->start, next->second) : event->start;
        calls.emplace_back(stand_in, Events{event});
        ++work_without_call_;
      }
    }
    // The profiler leaves out the driver's synchronises, and sometimes drops a call.
    for (const Event* sync : by_category_[Category::kSync]) {
      if (starts.count(sync->correlation) != 0) continue;
      if (sync->name.Has("Stream Wait")) {
        ++unresolved_;
      } else {
        calls.emplace_back(*sync, Events()).first.thread = Event::kAbsent;
      }
    }
    std::stable_sort(calls.begin(), calls.end(), [](const auto& a, const auto& b) {
      return std::tie(a.first.start, a.first.correlation) <
             std::tie(b.first.start, b.first.correlation);
    });
    return calls;
  }

  std::uint32_t ThreadNumber(std::int64_t thread) {
    return threads_.emplace(thread, SizeOf(threads_)).first->second;
  }

  // Annotations already cover the backward pass that they wait for.
  void AddThreads() {
    pass_.threads.resize(threads_.size());
    const bool first_has_calls = !pass_.calls.empty() && !pass_.calls.front().name.str().empty();
    for (const auto& [id, number] : threads_) {
      if (operators_.RunsBackward(id) || (number == 0 && first_has_calls))
        pass_.threads[number].role = ThreadRole::kApart;
    }
  }

  // PyTorch's own streams do not follow the legacy one, so none gets a kind.
  Index StreamNumber(std::int64_t device, std::int64_t id) {
    const auto [entry, added] = streams_.emplace(std::pair(device, id), SizeOf(pass_.streams));
    if (added) {
      const std::string name = id == Event::kAbsent ? "unknown" : std::to_string(id);
      pass_.streams.push_back(
          {StreamKind::kUnknown, static_cast<std::uint32_t>(device), 0,
           devices_.size() > 1 ? fmt::format("{} of GPU {}", name, device) : name});
    }
    return entry->second;
  }

  void AddWork(Events work, Call& call) {
    std::stable_sort(work.begin(), work.end(),
                     [](const Event* a, const Event* b) { return a->start < b->start; });
    for (const Event* event : work) {
      Op& op = pass_.ops.emplace_back(ToOp(*event));
      op.start -= origin_;
      op.end -= origin_;
      op.call = SizeOf(pass_.calls) - 1;
      op.stream = StreamNumber(event->device, event->stream);
    }
    const Op& last = pass_.ops.back();
    constexpr std::array kActions{Action::kLaunch, Action::kCopy, Action::kMemset};
    const CallFacts& facts = FactsOf(call);
    call.action = facts.action == Action::kGraphLaunch
                      ? Action::kGraphLaunch
                      : kActions.at(static_cast<std::size_t>(last.kind));
    call.blocking_form = facts.blocking_form;
    call.unexplained =
        call.name.str().empty() && RuleForReturn(last, CallForm::kAsync).blocks != Blocks::kNever;
    call.stream = last.stream;
    call.context = pass_.streams[last.stream].context;
    // A graph's nodes run on streams of the driver's, so with several the caller's is not known.
    const auto elsewhere = [&](const Event* event) {
      return event->stream != work.front()->stream;
    };
    if (work.front()->stream < 0 || std::any_of(work.begin(), work.end(), elsewhere)) {
      call.stream = SizeOf(pass_.streams);
      pass_.streams.push_back({StreamKind::kUnknown, call.context, 0, "unknown"});
      ++unresolved_;
    }
    Nanos& busy_until = busy_until_[call.stream];
    call.programmatic =
        call.action == Action::kLaunch && last.start + kStampResolution < busy_until;
    busy_until = last.end;
  }

  // Only "cuda_sync" events say which streams and events a call names.
  void DescribeOrder(const Event& event, Call& call) {
    const auto found = syncs_.find(event.correlation);
    const Event* sync = found != syncs_.end() ? found->second : nullptr;
    const auto record = sync != nullptr ? events_.find(sync->record_correlation) : events_.end();
    const bool has_stream = sync != nullptr && sync->stream >= 0;
    const Action action = FactsOf(call).action;
    bool resolved = true;
    if (const auto wait = awaited_.find(event.correlation); wait != awaited_.end()) {
      call.action = Action::kRecordEvent;
      call.stream = StreamNumber(wait->second->device, wait->second->record_stream);
      call.event = events_[event.correlation] = event_count_++;
    } else if (action == Action::kWaitEvent) {
      resolved = has_stream && record != events_.end();
      if (resolved) {
        call.action = Action::kWaitEvent;
        call.stream = StreamNumber(sync->device, sync->stream);
        call.event = record->second;
      }
    } else if (action == Action::kSyncEvent) {
      resolved = record != events_.end();
      call.action = Action::kSyncEvent;
      call.event = resolved ? record->second : event_count_++;
    } else if (action == Action::kSyncStream) {
      resolved = has_stream;
      call.action = Action::kSyncStream;
      call.stream = resolved ? StreamNumber(sync->device, sync->stream)
                             : StreamNumber(first_device(), Event::kAbsent);
    } else if (action == Action::kSyncDevice) {
      resolved = sync != nullptr || devices_.size() <= 1;
      call.action = Action::kSyncDevice;
      call.context =
          resolved ? static_cast<std::uint32_t>(sync != nullptr ? sync->device : first_device())
                   : kNone;
    } else {
      // The trace does not say whether a query succeeded, which would order later work.
      resolved = !Queries(action) && action != Action::kWaitValue && !FactsOf(call).orders_context;
      NoteMissingWork(action, call);
    }
    unresolved_ += resolved ? 0U : 1U;
  }

  // A call that was captured into a graph rightly has no work.
  void NoteMissingWork(Action action, Call& call) {
    if (action == Action::kBeginCapture) ++open_captures_;
    if (action == Action::kEndCapture && open_captures_ > 0) --open_captures_;
    call.unexplained = open_captures_ == 0 && MayHaveLostWork(call);
  }

  void AddGaps() {
    if (pass_.ops.empty()) {
      pass_.gaps.push_back(
          {Evidence::kRecords, "the trace has no GPU work. Profile with ProfilerActivity.CUDA"});
    }
    if (work_without_call_ > 0) {
      const std::string reason = fmt::format(
          "the trace lacks the calls that submitted {} of its operations", work_without_call_);
      pass_.gaps.push_back({Evidence::kAllOrder, reason});
      if (by_category_[Category::kCall].empty()) pass_.gaps.push_back({Evidence::kWaits, reason});
      if (by_category_[Category::kCall].empty()) pass_.gaps.push_back({Evidence::kRanges, reason});
    }
    if (unresolved_ > 0) {
      pass_.gaps.push_back(
          {Evidence::kAllOrder,
           fmt::format("the trace does not say what {} of its waits, queries and graph launches "
                       "refer to. {}",
                       unresolved_,
                       syncs_.empty()
                           ? "Profile with enable_cuda_sync_events=True, or use `gpuexpect record`"
                           : "Use `gpuexpect record`")});
    }
  }

  // Some versions of PyTorch round times to this, so kernels that follow each other can seem to
  // overlap.
  static constexpr Nanos kStampResolution = 1000;

  Operators operators_;
  std::map<Category, Events> by_category_;
  Nanos origin_ = std::numeric_limits<Nanos>::max();
  std::set<std::int64_t> devices_;
  // By correlation.
  std::map<std::int64_t, Events> work_;
  std::unordered_map<std::int64_t, const Event*> syncs_;
  std::unordered_map<std::int64_t, const Event*>
      awaited_;  // A wait for the event that the call records.
  std::unordered_map<std::int64_t, Index> events_;

  Pass pass_;
  NameTable call_names_{&PlainCallName};
  std::map<std::int64_t, std::uint32_t> threads_;
  std::map<std::pair<std::int64_t, std::int64_t>, Index> streams_;
  std::map<Index, Nanos> busy_until_;  // By stream.
  Index event_count_ = 0;
  std::size_t open_captures_ = 0;
  std::size_t unresolved_ = 0;
  std::size_t work_without_call_ = 0;
};

}  // namespace

std::optional<Trace> ImportPyTorchTrace(InputFile& input) {
  const std::optional<ProfilerEvents> file = ReadProfilerEvents(input);
  if (!file) return std::nullopt;
  Importer importer(*file);
  const auto device = static_cast<std::size_t>(importer.first_device());
  Trace trace;
  trace.device = {
      device < file->device_names.size() ? file->device_names[device] : "an unknown GPU",
      file->driver_version, 0};
  trace.passes.push_back(std::move(importer).Import());
  return trace;
}

}  // namespace gpuexpect::detail
