#include "capture/calls/call_tracker.h"

#include <array>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "capture/state/device_code.h"
#include "capture/state/graphs.h"
#include "capture/state/handles.h"
#include "capture/timeline/activity.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// `name` is a callback's, and a global constant.
const CudaFunction& FunctionNamed(const char* name) {
  thread_local std::array<std::pair<const char*, const CudaFunction*>, 251> recent{};
  auto& [recent_name, recent_function] =
      recent.at(reinterpret_cast<std::uintptr_t>(name) % recent.size());
  if (recent_name == name) return *recent_function;
  // Never destroyed: CUDA's exit handlers make callbacks.
  static auto& functions = *new std::unordered_map<std::string, CudaFunction>();
  static auto& mutex = *new std::mutex();
  const std::string plain_name = PlainCallName(name);
  const std::scoped_lock lock(mutex);
  CudaFunction& function = functions[plain_name];
  if (function.facts == nullptr) {
    const CallFacts& facts = FactsOf(plain_name);
    function = {Name(plain_name), &facts,
                IsTrivialCall(plain_name) || facts.role == Role::kLaunchPlumbing};
  }
  recent_name = name;
  return *(recent_function = &function);
}

std::uint64_t NextStart() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

}  // namespace

const std::vector<bool>& HandleCalls() {
  static const auto& kCalls = *new std::vector([] {
    std::vector<bool> calls;
    for (const auto& ids : {GraphCalls(), StreamAndEventCalls(), ModuleCalls(), MemoryCalls()}) {
      for (const CUpti_CallbackId id : ids) {
        if (id >= calls.size()) calls.resize(id + 1);
        calls[id] = true;
      }
    }
    return calls;
  }());
  return kCalls;
}

std::vector<BlockChange> NoteHandles(CUpti_CallbackId id, const CUpti_CallbackData& data,
                                     bool is_tracked) {
  if (id >= HandleCalls().size() || !HandleCalls()[id]) return {};
  OnGraphCall(id, data, is_tracked);
  OnStreamOrEventCall(id, data);
  OnModuleCall(id, data);
  return OnMemoryCall(id, data);
}

// It has no destructor, since a thread can make calls after its own variables have been destroyed.
struct CallTracker::Nesting {
  std::uint64_t start = 0;
  int depth = 0;
  int driver_depth = 0;
  const CudaFunction* call = nullptr;
  bool is_in_plumbing = false;  // Otherwise its outermost driver call is this one:
  DriverCall driver;
  bool began_capture = false;  // In that driver call.
};

CallTracker::CallTracker() : start_(NextStart()) {}

void CallTracker::Restart() {
  const std::scoped_lock lock(captures_mutex_);
  start_ = NextStart();
  captures_.clear();
  has_open_capture_ = false;
}

CallTracker::Nesting& CallTracker::ThisThreadsNesting() {
  static_assert(std::is_trivially_destructible_v<Nesting>);
  thread_local Nesting thread;
  if (const std::uint64_t start = start_; thread.start != start) (thread = {}).start = start;
  return thread;
}

void CallTracker::OnApiCall(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const CUpti_CallbackData& data) {
  const bool is_drivers = domain == CUPTI_CB_DOMAIN_DRIVER_API;
  const std::vector<BlockChange> memory =
      is_drivers ? NoteHandles(id, data, /*is_tracked=*/true) : std::vector<BlockChange>();
  Nesting& thread = ThisThreadsNesting();
  if (data.callbackSite == CUPTI_API_ENTER) {
    Enter(thread, FunctionNamed(data.functionName), id, data, is_drivers);
  } else if (thread.depth > 0) {  // Otherwise it was entered before the start.
    Leave(thread, data, is_drivers, memory);
  }
}

void CallTracker::Enter(Nesting& thread, const CudaFunction& function, CUpti_CallbackId id,
                        const CUpti_CallbackData& data, bool is_drivers) {
  const bool is_outermost = thread.depth++ == 0;
  const bool is_first_drivers = is_drivers && thread.driver_depth++ == 0;
  const bool is_plumbing = function.facts->role == Role::kLaunchPlumbing;
  if (is_outermost) {
    OnCallBegins(*(thread.call = &function), data.correlationId);
  } else if (!is_plumbing) {
    OnNestedCallBegins(function, data.correlationId);
  }
  if (!is_first_drivers) return;
  thread.is_in_plumbing = is_plumbing;
  if (is_plumbing) return;
  DriverCall& driver = thread.driver = DecodeDriverCall(id, *function.facts, data.functionParams);
  driver.current = data.context;
  if (driver.facts.action == Action::kLaunch) driver.symbol = data.symbolName;
  thread.began_capture = driver.facts.action == Action::kBeginCapture && SetCapturing(driver, true);
  OnDriverCallBegins(*thread.call, driver);
}

void CallTracker::Leave(Nesting& thread, const CUpti_CallbackData& data, bool is_drivers,
                        const std::vector<BlockChange>& memory) {
  const Outcome outcome = data.functionReturnValue != nullptr
                              ? OutcomeOf(As<std::uint32_t>(data.functionReturnValue))
                              : Outcome::kSucceeded;
  const bool is_outermost = --thread.depth == 0;
  DriverCall& driver = thread.driver;
  if (is_drivers && --thread.driver_depth == 0 && !thread.is_in_plumbing) {
    // A capture that has been invalidated ends although its last call fails.
    if (driver.facts.action == Action::kEndCapture ||
        driver.effect == HandleEffect::kDestroysStream ||
        (thread.began_capture && outcome == Outcome::kFailed))
      SetCapturing(driver, false);
    // The call may have made the context, and parameters last only as long as their callback.
    driver.current = data.context;
    driver.parameters = data.functionParams;
    OnDriverCallEnds(*thread.call, driver, outcome, memory);
  }
  if (is_outermost) OnCallEnds(*thread.call, outcome);
}

bool CallTracker::SetCapturing(const DriverCall& call, bool is_capturing) {
  const StreamTable::Key stream = StreamTable::KeyOf(call.stream, call.current);
  const std::scoped_lock lock(captures_mutex_);
  const bool changed = is_capturing ? captures_.insert(stream).second : captures_.erase(stream) > 0;
  has_open_capture_ = !captures_.empty();
  return changed;
}

}  // namespace gpuexpect::detail
