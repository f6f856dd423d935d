// What each function of CUDA's runtime and driver does. No other file tests a call's name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "trace/trace.h"

namespace gpuexpect::detail {

// What a call is for, beside its action on streams.
enum class Role : std::uint8_t {
  kOther,
  kAllocate,
  kFree,
  kFreeHost,  // Of pinned memory.
  kLoad,      // Of a module or a library.
  kUnload,
  kCreate,  // Of a handle, such as a stream or an event.
  kSetting,
  kDeviceSetting,  // One for which the device may have to be idle.
  kGetter,
  kSlowGetter,  // It asks the GPU or the kernel-mode driver, which can take a millisecond.
  kErrorGetter,
  kLaunchPlumbing,  // nvcc or the runtime adds it to a launch, so it is not the user's.
};

struct CallFacts {
  Action action = Action::kNone;
  Role role = Role::kOther;
  bool blocking_form = false;         // cudaMemcpy rather than cudaMemcpyAsync.
  bool drains_device = false;         // It waits for all pending work, whatever its stream.
  bool orders_context = false;        // It orders work across a whole context.
  bool known = true;                  // Otherwise it may do anything.
  bool only_sets_own_thread = false;  // Such as which context is current on it.
  bool copies_by_attributes = false;  // As a batch does: they say when each source is read.
  bool shares_memory = false;         // With another process, another API or a multicast group.

  [[nodiscard]] bool Frees() const { return role == Role::kFree || role == Role::kFreeHost; }
  [[nodiscard]] bool OnlyReads() const { return OnlyReadsASetting() || role == Role::kSlowGetter; }
  [[nodiscard]] bool OnlyReadsASetting() const {
    return role == Role::kGetter || role == Role::kErrorGetter;
  }
};

// Code that hears "not ready" less often may only look, once for each of a few buffers.
inline constexpr std::size_t kRefusalsOfALoop = 5;

// Why a call that drains the device waits.
WaitKind KindOfDrain(const CallFacts& facts);

// `name` is as PlainCallName gives it. Thread-safe.
const CallFacts& FactsOf(std::string_view name);
inline const CallFacts& FactsOf(const Call& call) { return FactsOf(call.name.str()); }

// The calls that libraries make around every launch, and that only read a variable of the host's.
bool IsTrivialCall(std::string_view name);
bool MatchesATrivialCall(std::string_view glob);

// Whether a call of a held pass or a program may have enqueued or waited in a way that the pass
// does not show.
bool IsUnexplained(const Call& call);

// Whether this function of the device runtime launches a kernel or a graph.
bool LaunchesFromDevice(std::string_view symbol);

// Whether it belongs to the runtime API, and so reaches the driver through the runtime's frames.
bool IsRuntimeCall(const Call& call);

}  // namespace gpuexpect::detail
