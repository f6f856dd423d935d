#include "capture/hold/hold.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <string_view>
#include <utility>

#include "capture/host/python_stack.h"
#include "capture/timeline/activity.h"

namespace gpuexpect::detail {
namespace {

std::uint32_t ThisThread() { return static_cast<std::uint32_t>(gettid()); }

// Calls that come with a launch and are not the user's: nvcc's, which carry the <<<>>> arguments,
// and the runtime's, which looks up the kernel's name.
bool ComesWithLaunch(std::string_view name) {
  return name.find("CallConfiguration") != std::string_view::npos || name == "cuKernelGetName";
}

// Whether a nested driver call says more about its runtime call than an earlier one did.
bool Outranks(Action later, Action earlier) {
  return later != Action::kNone && (earlier == Action::kNone || Queries(earlier));
}

}  // namespace

Hold::Hold(CudaThread& cuda_thread, Nanos patience, std::optional<Index> delayed)
    : delayed_(delayed),
      watchdog_(held_.pass, ledger_, patience),
      gatekeeper_(cuda_thread, mutex_, held_.pass, ledger_) {
  CurrentStack();  // The first unwinding loads a library, which must not happen in a callback.
  watcher_ = std::thread(&Hold::Watch, this);
}

Hold::~Hold() { End(); }

void Hold::Watch() {
  constexpr std::chrono::milliseconds kPeriod{1};
  // A longer sleep means that the process was paused or starved, and the body with it.
  constexpr std::chrono::nanoseconds kLongestTick = 4 * kPeriod;
  std::unique_lock lock(mutex_);
  auto last = std::chrono::steady_clock::now();
  while (!stop_watching_.wait_for(lock, kPeriod, [this] { return !watching_; })) {
    const auto now = std::chrono::steady_clock::now();
    if (ended_ || !Gates()) {
      ledger_.OpenAll();  // Another thread's callback may still have been enqueueing a gate.
    } else {
      watchdog_.Tick(std::min(now - last, kLongestTick).count(), CuptiNow());
    }
    last = now;
  }
}

void Hold::End() noexcept {
  if (ended_.exchange(true)) return;
  {
    const std::scoped_lock lock(mutex_);
    watchdog_.BodyReturned(CuptiNow());
  }
  {
    const std::scoped_lock no_callback(callbacks_mutex_);
    const std::scoped_lock lock(mutex_);
    ledger_.OpenAll();
    watching_ = false;
  }
  stop_watching_.notify_one();
  watcher_.join();
}

void Hold::Switch(Holding holding) {
  const std::scoped_lock lock(mutex_);
  if (Gates()) watchdog_.BodyReturned(CuptiNow());
  holding_ = holding;
  if (Gates()) watchdog_.BodyEntered();
}

HeldCalls Hold::Take() {
  gatekeeper_.NameStreams();
  std::unique_lock lock(mutex_);
  return WithStacks(std::move(lock), std::move(held_));
}

HeldCalls Hold::Copy() {
  gatekeeper_.NameStreams();
  std::unique_lock lock(mutex_);
  HeldCalls held = held_;
  return WithStacks(std::move(lock), std::move(held));
}

HeldCalls Hold::WithStacks(std::unique_lock<std::mutex> lock, HeldCalls held) {
  const std::map<RawStack, Index> sites = sites_;
  const std::vector<Index> site_of_call = site_of_call_;
  lock.unlock();  // Reading debug information is slow.
  std::vector<std::shared_ptr<const Stack>> stacks(sites.size());
  for (const auto& [raw, site] : sites) stacks[site] = Symbolize(raw);
  for (std::size_t at = 0; at < site_of_call.size(); ++at)
    held.pass.calls[at].stack = stacks[site_of_call[at]];
  return held;
}

Hold::OpenCall& Hold::ThisThreadsCall() {
  const std::uint32_t thread = ThisThread();
  const std::scoped_lock lock(mutex_);
  return open_calls_[thread];
}

void Hold::OnApiCall(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const CUpti_CallbackData& data) {
  const std::shared_lock in_callback(callbacks_mutex_);
  if (ended_ || ComesWithLaunch(data.functionName)) return;
  OpenCall& open = ThisThreadsCall();
  const bool driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
  if (data.callbackSite == CUPTI_API_EXIT) {
    if (open.depth == 0) return;  // It was entered before the pass began.
    if (driver) --open.driver_depth;
    if (--open.depth > 0) return;
    try {
      LeaveCall(open, data);
    } catch (const Error& error) {
      const std::scoped_lock lock(mutex_);
      held_.pass.gaps.push_back({GapKind::kRecords, error.what()});
    }
    return;
  }
  if (open.depth++ == 0) EnterCall(open, data);
  {
    const std::scoped_lock lock(mutex_);
    held_.call_by_correlation[data.correlationId] = open.call;
  }
  // Inside another driver call this thread may hold locks that gating needs.
  if (!driver || open.driver_depth++ > 0) return;
  try {
    EnterDriverCall(open, DecodeDriverCall(id, data.functionParams), data.context);
  } catch (const Error& error) {
    open.gating_error = error.what();
  }
}

void Hold::EnterCall(OpenCall& open, const CUpti_CallbackData& data) {
  std::unique_lock lock(mutex_);
  Call call;
  call.holding = holding_.value_or(Holding::kFree);
  open.gated = Gates();
  const bool in_program = holding_.has_value();
  lock.unlock();
  // A Python stack takes ten times as long as a launch, so only where time is of no account.
  const bool has_time = open.gated || std::string_view(data.functionName).find("Synchronize") !=
                                          std::string_view::npos;
  RawStack stack =
      in_program && RunsPython() ? (has_time ? CurrentPythonStack() : RawStack()) : CurrentStack();
  call.thread = ThisThread();
  call.start = call.end = CuptiNow();
  lock.lock();
  call.name = call_names_.Get(data.functionName);
  open.call = SizeOf(held_.pass.calls);
  open.context = nullptr;
  open.loaded_module = false;
  open.gating_error.clear();
  held_.pass.calls.push_back(std::move(call));
  site_of_call_.push_back(sites_.emplace(std::move(stack), SizeOf(sites_)).first->second);
  watchdog_.Entered(open.call, site_of_call_.back());
}

void Hold::EnterDriverCall(OpenCall& open, const DriverCall& driver_call, CUcontext context) {
  ApplyEffect(driver_call);
  const Action action = driver_call.action;
  if (driver_call.context != nullptr) context = driver_call.context;
  std::uint32_t context_number = 0;
  if (gatekeeper_.IsAlive(context)) {
    open.context = context;
    context_number = Synchronizes(action) || delayed_ || !open.gated
                         ? gatekeeper_.ContextNumber(context)
                         : gatekeeper_.HoldContext(context);
  }
  Index stream = kNone;
  if (driver_call.stream != nullptr && driver_call.effect != HandleEffect::kDestroysStream) {
    stream = gatekeeper_.StreamNumber(driver_call.stream, context);
  }
  {
    const std::scoped_lock lock(mutex_);
    Call& call = held_.pass.calls[open.call];
    if (call.action == Action::kNone) call.context = context_number;
    if (Outranks(action, call.action)) {
      open.kernel = driver_call.kernel;
      Describe(driver_call, stream, call);
      if (Synchronizes(action) && !delayed_) watchdog_.Synchronizing(open.call, CuptiNow());
    }
  }
  if (stream != kNone && open.gated && delayed_.value_or(stream) == stream)
    gatekeeper_.HoldStream(stream, action);
}

void Hold::Describe(const DriverCall& driver_call, Index stream, Call& call) {
  call.action = driver_call.action;
  call.stream = stream;
  call.blocking_form = driver_call.blocking_form;
  call.programmatic = driver_call.programmatic;
  if (driver_call.event != nullptr || NamesEvent(call.action))
    call.event = EventNumber(driver_call.event);
  if (driver_call.graph != nullptr) call.graph = GraphNumber(driver_call.graph);
}

Index Hold::EventNumber(CUevent event) {
  const auto [entry, added] = live_events_.try_emplace(event, event_count_);
  if (added) ++event_count_;
  return entry->second;
}

Index Hold::GraphNumber(CUgraphExec executable) {
  const std::shared_ptr<const GraphTopology> topology = FindGraph(executable);
  if (!topology) return kNone;
  const auto [entry, added] = graphs_.try_emplace(topology, SizeOf(held_.pass.graphs));
  if (added) {
    Graph& graph = held_.pass.graphs.emplace_back(topology->graph);
    for (const auto& [node, event] : topology->events) graph.nodes[node].event = EventNumber(event);
  }
  return entry->second;
}

void Hold::ApplyEffect(const DriverCall& driver_call) {
  if (driver_call.action == Action::kBeginCapture) {
    gatekeeper_.CaptureBegins();
  } else if (driver_call.effect == HandleEffect::kDestroysStream) {
    gatekeeper_.ForgetStream(driver_call.stream);
  } else if (driver_call.effect == HandleEffect::kDestroysEvent) {
    const std::scoped_lock lock(mutex_);
    live_events_.erase(driver_call.event);
  } else if (driver_call.effect == HandleEffect::kOrdersContext) {
    const std::scoped_lock lock(mutex_);
    held_.pass.gaps.push_back({GapKind::kOrder,
                               "the body orders work across a whole context, with a plain peer "
                               "copy or a context's event"});
  }
}

void Hold::LeaveCall(OpenCall& open, const CUpti_CallbackData& data) {
  const Nanos end = CuptiNow();
  std::unique_lock lock(mutex_);
  Call call = held_.pass.calls[open.call];
  lock.unlock();

  call.end = end;
  call.loaded_module = open.loaded_module;
  // The few calls that return no status have no action either.
  if (data.functionReturnValue != nullptr &&
      (call.action != Action::kNone || open.context != nullptr)) {
    call.outcome = OutcomeOf(*static_cast<const std::uint32_t*>(data.functionReturnValue));
  }
  // Asked afterwards, because a stream joins a capture by waiting for one of its events.
  call.captured =
      Enqueues(call.action) && call.TookEffect() && gatekeeper_.IsCapturing(call.stream);
  const std::uint32_t local_bytes = call.action == Action::kLaunch && call.TookEffect()
                                        ? gatekeeper_.LocalMemoryOf(open.kernel, call.stream)
                                        : 0;

  lock.lock();
  held_.pass.calls[open.call] = call;
  if (local_bytes != 0) held_.local_bytes_by_call[open.call] = local_bytes;
  if (Enqueues(call.action) && call.TookEffect())
    ledger_.Enqueued(call, call.graph != kNone ? &held_.pass.graphs[call.graph] : nullptr);
  if (!open.gating_error.empty() && call.outcome != Outcome::kFailed) {
    held_.pass.gaps.push_back(
        {GapKind::kRecords, fmt::format("the stream of {} could not be held: {}", call.name.str(),
                                        open.gating_error)});
  }
  const std::optional<Index> stall = watchdog_.Returned(FoldRepeatedQuery(open));
  if (!stall) return;
  held_.pass.stalls[*stall].loaded_module = open.loaded_module;
  lock.unlock();

  if (open.context == nullptr || call.outcome != Outcome::kSucceeded) return;
  const bool grew = gatekeeper_.LocalMemoryGrew(open.context);
  lock.lock();
  held_.pass.stalls[*stall].grew_local_memory = grew;
}

// A polling loop makes thousands of identical queries, of which the first says it all.
Index Hold::FoldRepeatedQuery(OpenCall& open) {
  std::vector<Call>& calls = held_.pass.calls;
  const Index previous = std::exchange(open.last_not_ready, kNone);
  const Call& call = calls[open.call];
  if (call.outcome != Outcome::kNotReady || !Queries(call.action)) return open.call;
  const std::vector<Stall>& stalls = held_.pass.stalls;
  if (previous == kNone || open.call + 1 != calls.size() ||
      site_of_call_[previous] != site_of_call_[open.call] ||
      calls[previous].stream != call.stream || calls[previous].event != call.event ||
      (!stalls.empty() && stalls.back().call == open.call)) {
    return open.last_not_ready = open.call;
  }
  calls[previous].end = call.end;
  calls.pop_back();
  site_of_call_.pop_back();
  return open.last_not_ready = previous;
}

void Hold::OnModuleLoaded() { ThisThreadsCall().loaded_module = true; }

void Hold::OnContextDestroyed(CUcontext context) {
  const std::shared_lock in_callback(callbacks_mutex_);
  if (ended_) return;
  ThisThreadsCall().context = nullptr;
  gatekeeper_.ForgetContext(context);
}

}  // namespace gpuexpect::detail
