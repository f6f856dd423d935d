#include "capture/hold/hold.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "capture/calls/transfers.h"
#include "capture/host/python_stack.h"
#include "capture/host/thread_probe.h"
#include "capture/host/thread_roles.h"
#include "trace/evidence.h"
#include "trace/stream_rules.h"

namespace gpuexpect::detail {
namespace {

constexpr std::chrono::milliseconds kTick{1};

std::uint64_t NextSerial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

bool LaunchesBlock() {
  const char* value = std::getenv("CUDA_LAUNCH_BLOCKING");
  return value != nullptr && std::strtol(value, nullptr, 10) != 0;
}

// Whether a nested driver call says more about its runtime call than an earlier one did.
bool Outranks(Action later, Action earlier) {
  return later != Action::kNone && (earlier == Action::kNone || Queries(earlier));
}

// Order, waits and memory inside a range can depend on such a call outside it.
bool MattersToLaterWork(const CallFacts& facts) {
  if (MakesOperations(facts.action)) return facts.blocking_form;
  return !facts.OnlyReads() && facts.role != Role::kSetting && facts.role != Role::kLoad;
}

RawStack StackOfCall(const CallFacts& facts, bool in_program, bool is_held) {
  if (!(in_program ? RunsPython() : HasPythonReader())) return CurrentStack();
  if (facts.OnlyReads()) return {};
  if (!in_program) return StackInPythonTest(Synchronizes(facts.action) || facts.Frees());
  // A Python stack takes ten times as long as a launch, so only where time is of no account.
  return is_held || Synchronizes(facts.action) ? CurrentPythonStack() : RawStack();
}

// For the stall of a call that destroyed the context: none of that work is left to wait for. The
// stall itself cannot show this, because such a call goes on for long after the work has ended.
void ForgetEarlyWork(HeldRun& run, Index stall, std::uint32_t context) {
  const auto is_gone = [&](Index stream) { return run.pass.streams[stream].context == context; };
  for (EarlyWork& early : run.early_work) {
    if (early.stall != stall) continue;
    early.streams.erase(std::remove_if(early.streams.begin(), early.streams.end(), is_gone),
                        early.streams.end());
  }
}

}  // namespace

Hold::Hold(GateDriver& driver, HoldPlan plan)
    : serial_(NextSerial()),
      driver_(driver),
      plan_(std::move(plan)),
      launches_block_(LaunchesBlock()),
      log_(held_.run),
      ledger_(plan_, held_.run),
      watchdog_(plan_, held_.run, ledger_),
      gatekeeper_(driver, *this, mutex_, held_.run, ledger_) {
  if (plan_.kind == PassKind::kMemory) holding_ = Holding::kFree;
  if (!plan_.keeps_trivial_calls) {
    AddGap(
        held_.run.pass, Evidence::kTrivialCalls,
        "the trace leaves out calls such as cudaGetDevice and cudaGetLastError. Name other calls, "
        "or record with --all-calls");
  }
  CurrentStack();  // The first unwinding loads a library, which must not happen in a callback.
  ThisThreadsCall();
  watcher_ = std::thread(&Hold::Watch, this);
}

Hold::~Hold() { End(); }

void Hold::Watch() {
  std::unique_lock lock(mutex_);
  auto last = std::chrono::steady_clock::now();
  bool gave_up = false;
  while (!stop_watching_.wait_for(lock, kTick, [this] { return !watching_; })) {
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::nanoseconds elapsed = now - std::exchange(last, now);
    if (ended_ || !Gates()) {
      ledger_.OpenForGood();  // Another thread's callback may still have been enqueueing a gate.
      continue;
    }
    watchdog_.Tick(elapsed.count(), CuptiNow());
    watchdog_changed_.notify_all();
    const auto threads = plan_.on_deadlock && !gave_up ? watchdog_.Deadlock() : std::nullopt;
    if (!threads) continue;
    gave_up = true;
    lock.unlock();
    plan_.on_deadlock(Copy().run.pass, *threads);
    lock.lock();
  }
}

void Hold::End() noexcept {
  if (ended_.exchange(true)) return;
  {
    const std::scoped_lock lock(mutex_);
    watchdog_.BodyReturned(CuptiNow());
  }
  watchdog_changed_.notify_all();
  {
    const std::scoped_lock no_callback(callbacks_mutex_);
    const std::scoped_lock lock(mutex_);
    ledger_.OpenForGood();
    watching_ = false;
    for (const auto& [thread, open] : open_calls_) {
      if (open.is_logged) held_.unfinished_calls.insert(open.call);
    }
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

bool Hold::HasCall(std::uint32_t correlation) {
  const std::scoped_lock lock(mutex_);
  return held_.call_by_correlation.count(correlation) != 0;
}

CUfunction Hold::KernelOf(std::uint32_t correlation) {
  const std::scoped_lock lock(mutex_);
  const auto call = held_.call_by_correlation.find(correlation);
  return call != held_.call_by_correlation.end() && call->second < kernels_.size()
             ? kernels_[call->second]
             : nullptr;
}

HeldCalls Hold::Take() {
  gatekeeper_.NameStreams();
  log_.stacks().AddTo(held_.run);
  return std::move(held_);
}

HeldCalls Hold::Copy() {
  gatekeeper_.NameStreams();
  std::unique_lock lock(mutex_);
  HeldCalls held = held_;
  const CallLog::Stacks stacks = log_.stacks();
  lock.unlock();
  stacks.AddTo(held.run);
  return held;
}

CallsPart Hold::NextPart(const std::vector<std::uint32_t>& correlations) {
  gatekeeper_.NameStreams();
  std::unique_lock lock(mutex_);
  CallsPart part = parts_.Cut(held_, log_, correlations);
  lock.unlock();
  parts_.AddStacks(part);
  return part;
}

Hold::OpenCall& Hold::ThisThreadsCall() {
  thread_local std::pair<std::uint64_t, OpenCall*> last_used;
  if (last_used.first == serial_) return *last_used.second;
  const auto thread = static_cast<std::uint32_t>(gettid());
  const std::scoped_lock lock(mutex_);
  const auto [open, added] = open_calls_.try_emplace(thread);
  if (added) {
    open->second.thread = thread;
    NoteThisThreadsRole();
    watchdog_.AddThread(thread, ProbeOfThisThread());
  }
  last_used = {serial_, &open->second};
  return open->second;
}

void Hold::OnCallBegins(const CudaFunction& call, std::uint32_t correlation) {
  const std::shared_lock in_callback(callbacks_mutex_);
  if (ended_) return;
  OpenCall& open = ThisThreadsCall();
  open.unlogged = &call;
  open.in_scope = in_scope_;
  LogIfItCounts(open, call, correlation);
}

void Hold::OnNestedCallBegins(const CudaFunction& nested, std::uint32_t correlation) {
  const std::shared_lock in_callback(callbacks_mutex_);
  if (!ended_) LogIfItCounts(ThisThreadsCall(), nested, correlation);
}

// The runtime can set up a context inside any call.
void Hold::LogIfItCounts(OpenCall& open, const CudaFunction& entered, std::uint32_t correlation) {
  if (open.unlogged != nullptr) {
    // The outermost call decides, or a launch would be kept for the module that it loads.
    if (!open.in_scope && !MattersToLaterWork(*open.unlogged->facts)) return;
    if (entered.facts->role == Role::kLaunchPlumbing ||
        (entered.is_trivial && !plan_.keeps_trivial_calls))
      return;
    open.correlation = correlation;
    EnterCall(open, *std::exchange(open.unlogged, nullptr));
  } else if (std::exchange(open.correlation, correlation) != correlation) {
    const std::scoped_lock lock(mutex_);
    held_.call_by_correlation[correlation] = open.call;
  }
}

void Hold::OnDriverCallBegins(const CudaFunction& /*call*/, const DriverCall& driver) {
  const std::shared_lock in_callback(callbacks_mutex_);
  if (ended_) return;
  OpenCall& open = ThisThreadsCall();
  try {
    if (open.is_logged) EnterDriverCall(open, driver);
  } catch (const Error& error) {
    open.gating_error = error.what();
  }
}

void Hold::OnDriverCallEnds(const CudaFunction& /*call*/, const DriverCall& /*driver*/,
                            Outcome /*outcome*/, const std::vector<BlockChange>& memory) {
  if (memory.empty()) return;
  const std::shared_lock in_callback(callbacks_mutex_);
  if (ended_) return;
  std::vector<BlockChange>& so_far = ThisThreadsCall().memory;
  so_far.insert(so_far.end(), memory.begin(), memory.end());
}

void Hold::OnCallEnds(const CudaFunction& /*call*/, Outcome outcome) {
  const std::shared_lock in_callback(callbacks_mutex_);
  if (ended_) return;
  OpenCall& open = ThisThreadsCall();
  try {
    if (std::exchange(open.is_logged, false)) LeaveCall(open, outcome);
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    AddGap(held_.run.pass, Evidence::kRecords, error.what());
  }
}

void Hold::EnterCall(OpenCall& open, const CudaFunction& function) {
  const std::optional<Holding> holding = holding_;
  Call call;
  call.holding = holding.value_or(Holding::kFree);
  open.watched = Gates(holding);
  const bool in_program = holding && plan_.kind != PassKind::kMemory;
  const RawStack stack = StackOfCall(*function.facts, in_program, open.watched);
  call.name = function.name;
  call.out_of_scope = !open.in_scope;
  call.thread = open.thread;
  open.is_logged = true;
  open.context = nullptr;
  open.gate = 0;
  open.loaded_module = false;
  open.memory.clear();
  open.launched_graph = nullptr;
  open.pool.reset();
  open.destroyed_context.reset();
  open.gating_error.clear();
  const std::scoped_lock lock(mutex_);
  call.start = call.end = CuptiNow();
  open.call = log_.Add(std::move(call), stack);
  held_.call_by_correlation[open.correlation] = open.call;
  open.site = held_.run.sites.back();
  if (open.watched) watchdog_.Entered(open.call);
}

void Hold::EnterDriverCall(OpenCall& open, DriverCall driver_call) {
  ApplyEffect(open, driver_call);
  const Action action = driver_call.facts.action;
  if (launches_block_ && (action == Action::kLaunch || action == Action::kGraphLaunch))
    driver_call.facts.blocking_form = true;
  CUcontext context =
      driver_call.context != nullptr
          ? driver_call.context
          : gatekeeper_.ActingContext(driver_call.current, action, driver_call.stream);
  const std::optional<std::uint32_t> context_number = gatekeeper_.ContextNumber(context);
  if (context_number) open.context = context;
  Index stream = kNone;
  if (driver_call.stream != nullptr && driver_call.effect != HandleEffect::kDestroysStream)
    stream = gatekeeper_.StreamNumber(driver_call.stream, context, open.site);
  bool isolated_pool = false;
  if (action == Action::kStreamWork && driver_call.facts.role == Role::kAllocate) {
    const GateDriver::PoolFacts pool = driver_.DescribePool(driver_call.pool, context);
    isolated_pool = !pool.may_add_dependencies;
    open.pool.emplace(driver_call.pool, pool.reserved_bytes);
  }
  if (action == Action::kGraphLaunch) open.launched_graph = driver_call.graph;

  std::unique_lock lock(mutex_);
  if (MakesOperations(action) && stream != kNone) gatekeeper_.CountOperation(stream);
  Call& call = held_.run.pass.calls[open.call];
  if (call.action == Action::kNone) call.context = context_number.value_or(0);
  const bool describes = Outranks(action, call.action);
  if (describes) {
    open.kernel = driver_call.kernel;
    kernels_.resize(std::max<std::size_t>(kernels_.size(), open.call + std::size_t{1}));
    kernels_[open.call] = open.kernel;
    call.isolated_pool = isolated_pool;
    log_.Describe(open.call, driver_call, stream);
  }
  const bool speaks_for_call = describes || call.action == Action::kNone;
  const std::uint32_t thread = call.thread;
  lock.unlock();
  if (!open.watched) return;

  const Expect expect =
      context_number && speaks_for_call ? ExpectationFor(driver_call) : Expect::kNothing;
  if (!launches_block_) {
    if (stream != kNone) open.gate = gatekeeper_.HoldStream(stream, action);
    if (!Synchronizes(action)) gatekeeper_.HoldContext(context);
  }
  lock.lock();
  if (launches_block_)
    AddGap(held_.run.pass, Evidence::kWaits,
           "CUDA_LAUNCH_BLOCKING is set, so the streams cannot be held. Unset it");
  watchdog_changed_.wait_for(lock, 5 * kTick,
                             [&] { return ended_ || !watchdog_.MustYield(thread); });
  watchdog_.InDriver(open.call, expect, CuptiNow());
  // A copy can keep a driver lock that loading needs and the launch does not.
  const bool may_load =
      action == Action::kLaunch && open.gate != 0 && !watchdog_.AnyThreadIsInACopy();
  lock.unlock();
  if (may_load && !gatekeeper_.HasLaunched(driver_call.kernel))
    LoadAheadOfLaunch(open, driver_call.kernel, stream);
}

// The gates have to open for a module to load. If the launch loaded it, its kernel would then run
// with no gate before it, and a later wait for that kernel would go unseen.
void Hold::LoadAheadOfLaunch(OpenCall& open, CUfunction kernel, Index stream) {
  if (gatekeeper_.LoadKernel(kernel, stream)) open.loaded_module = true;
  open.gate = gatekeeper_.HoldStream(stream, Action::kLaunch);
}

Expect Hold::ExpectationFor(const DriverCall& driver_call) {
  const CallFacts& facts = driver_call.facts;
  if (Synchronizes(facts.action)) return Expect::kSynchronize;
  if (facts.blocking_form &&
      (facts.action == Action::kLaunch || facts.action == Action::kGraphLaunch))
    return Expect::kCertainWait;
  if (driver_call.freed != 0)
    return driver_.Describe(driver_call.freed).from_pool ? Expect::kNothing : Expect::kWait;
  const std::vector<Transfer> transfers = TransfersOf(driver_call, [this](CUdeviceptr address) {
                                            return driver_.Describe(address).kind;
                                          }).value_or(std::vector<Transfer>());
  // What only the driver knows of a copy, such as whether it stages it, is left to be seen.
  const auto is_certain = [](const Transfer& one) {
    if (one.ends.row_bytes == 0U) return false;
    return one.rule.finished == Finished::kItself ||
           (one.rule.blocks == Blocks::kAlways && one.op.destination == MemoryKind::kPageable);
  };
  return std::any_of(transfers.begin(), transfers.end(), is_certain) ? Expect::kWait
                                                                     : Expect::kNothing;
}

void Hold::ApplyEffect(const OpenCall& open, const DriverCall& driver_call) {
  if (!open.watched && driver_call.effect == HandleEffect::kNone && driver_call.facts.known &&
      !driver_call.facts.orders_context)
    return;
  if (driver_call.effect == HandleEffect::kDestroysStream)
    gatekeeper_.ForgetStream(driver_call.stream);
  const std::scoped_lock lock(mutex_);
  if (open.watched) watchdog_.InOwnCode(held_.run.pass.calls[open.call].thread);
  if (driver_call.effect == HandleEffect::kDestroysEvent) log_.ForgetEvent(driver_call.event);
  held_.run.pass.calls[open.call].unexplained |= !driver_call.facts.known;
  if (driver_call.facts.orders_context) {
    AddGap(
        held_.run.pass, Evidence::kOrder,
        "the body orders work across a whole context, with a plain peer copy or a context's event");
  }
}

void Hold::LeaveCall(OpenCall& open, Outcome outcome) {
  const Nanos end = CuptiNow();
  Pass& pass = held_.run.pass;
  std::unique_lock lock(mutex_);
  Call call = pass.calls[open.call];
  if (open.watched) watchdog_.InOwnCode(call.thread);
  lock.unlock();

  call.end = end;
  call.loaded_module = open.loaded_module;
  if (call.action != Action::kNone || open.context != nullptr) call.outcome = outcome;
  // Asked afterwards, because a stream joins a capture by waiting for one of its events.
  call.captured =
      Enqueues(call.action) && call.TookEffect() && gatekeeper_.IsCapturing(call.stream);
  const std::uint32_t local_bytes = call.action == Action::kLaunch && call.TookEffect()
                                        ? gatekeeper_.LocalMemoryOf(open.kernel, call.stream)
                                        : 0;
  if (call.TookEffect()) AddMemoryChanges(open);
  // While the watchdog still sees the call, so that this is never taken for a wait in host code.
  if (plan_.paces_other_streams && Enqueues(call.action) && call.TookEffect())
    gatekeeper_.LetFinish(call.stream, plan_.patience / 4);

  lock.lock();
  pass.calls[open.call] = call;
  log_.NoteChange(open.call);
  if (local_bytes != 0) held_.local_bytes_by_call[open.call] = local_bytes;
  if (!open.gating_error.empty() && call.outcome != Outcome::kFailed) {
    AddGap(
        pass, Evidence::kRecords,
        fmt::format("the stream of {} could not be held: {}", call.name.str(), open.gating_error));
  }
  const bool not_ready = Queries(call.action) && call.outcome == Outcome::kNotReady;
  const Index position =
      not_ready ? log_.FoldRepeatedQuery(open.call, open.last_not_ready) : open.call;
  open.last_not_ready = not_ready ? position : kNone;
  if (!open.watched) return;

  const bool held = !Enqueues(call.action) || !call.TookEffect() ||
                    ledger_.Enqueued(position, open.gate) || ended_ || !Gates() || launches_block_;
  const std::optional<Index> stall = watchdog_.Returned(position, held);
  watchdog_changed_.notify_all();
  if (!not_ready)
    watchdog_changed_.wait(lock, [&] { return ended_ || !watchdog_.MustLinger(call.thread); });
  if (!stall) return;
  pass.stalls[*stall].loaded_module = open.loaded_module;
  if (open.destroyed_context) ForgetEarlyWork(held_.run, *stall, *open.destroyed_context);
  lock.unlock();
  if (open.context != nullptr && call.outcome == Outcome::kSucceeded &&
      call.action != Action::kCopy) {
    const bool grew = gatekeeper_.LocalMemoryGrew(open.context);
    lock.lock();
    pass.stalls[*stall].grew_local_memory = grew;
  }
}

void Hold::AddMemoryChanges(OpenCall& open) {
  if (open.launched_graph != nullptr) {
    const std::shared_ptr<const GraphTopology> graph = FindGraph(open.launched_graph);
    // A graph that was instantiated unseen may have allocation nodes.
    open.memory = graph ? OnGraphLaunched(graph->memory, graph->frees_on_launch)
                        : std::vector<BlockChange>(1);
  }
  if (open.memory.empty()) return;
  std::uint64_t pool_growth = 0;
  if (open.pool) {
    const auto [pool, before] = *open.pool;
    pool_growth =
        std::max(before, driver_.DescribePool(pool, open.context).reserved_bytes) - before;
  }
  const std::scoped_lock lock(mutex_);
  for (const BlockChange& change : open.memory)
    log_.AddMemoryChange(open.call, change, std::exchange(pool_growth, 0));
}

void Hold::OnModuleLoaded() { ThisThreadsCall().loaded_module = true; }

void Hold::OnStreamCreated(CUstream stream) {
  const std::shared_lock in_callback(callbacks_mutex_);
  if (!ended_) gatekeeper_.StreamCreated(stream, ThisThreadsCall().site);
}

void Hold::OnContextDestroyed(CUcontext context) {
  const std::shared_lock in_callback(callbacks_mutex_);
  if (ended_) return;
  OpenCall& open = ThisThreadsCall();
  open.context = nullptr;
  if (const auto number = gatekeeper_.ForgetContext(context)) open.destroyed_context = number;
}

}  // namespace gpuexpect::detail
