// Unwinding takes longer than a launch, and a program makes its calls from few places. So each
// result is kept together with where on the stack its return addresses lay. If the stack pointer
// is the same again and they all still lie there, it is the same call stack. A new stack
// is unwound only until it joins the one that was unwound last.
#include "capture/host/unwinding.h"

#include <unwind.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string_view>
#include <unordered_map>

namespace gpuexpect::detail {
namespace {

// Thrust alone takes dozens in a debug build, and a chain must reach the test in every build.
constexpr std::size_t kMostFrames = 1024;
constexpr std::size_t kMostAtOneDepth = 64;
constexpr std::size_t kMostDepths = 1024;

struct Unwound : ReturnAddresses {
  std::vector<void* const*> places;
};

// Checks the frames from `first` outwards, so that a place is read only if the frames below it lead
// there. Where the processor keeps a return address elsewhere, this never holds, and each call
// unwinds.
__attribute__((no_sanitize("address", "thread"))) bool IsOnTheStack(const Unwound& unwound,
                                                                    std::size_t first = 0) {
  for (std::size_t at = first; at < unwound.addresses.size(); ++at) {
    if (*unwound.places[at] != unwound.addresses[at]) return false;
  }
  return true;
}

struct Unwinding {
  Unwound& result;
  const Unwound* last = nullptr;  // It may be another thread's, and then has none of the places.
};

// Adds the outer frames of the last stack, if the newest frame is one of them and they still hold.
bool Join(const Unwinding& unwinding) {
  if (unwinding.last == nullptr) return false;
  const Unwound& last = *unwinding.last;
  Unwound& result = unwinding.result;
  const auto place = std::find(last.places.begin(), last.places.end(), result.places.back());
  const auto first = static_cast<std::size_t>(place - last.places.begin());
  if (place == last.places.end() || last.addresses[first] != result.addresses.back() ||
      !IsOnTheStack(last, first))
    return false;
  for (std::size_t at = first + 1; at < last.places.size() && result.places.size() < kMostFrames;
       ++at) {
    result.addresses.push_back(last.addresses[at]);
    result.places.push_back(last.places[at]);
  }
  return true;
}

_Unwind_Reason_Code AddFrame(_Unwind_Context* context, void* data) {
  const Unwinding& unwinding = *static_cast<const Unwinding*>(data);
  Unwound& unwound = unwinding.result;
  if (_Unwind_GetIP(context) == 0) return _URC_END_OF_STACK;
  // NOLINTBEGIN(performance-no-int-to-ptr)
  unwound.addresses.push_back(reinterpret_cast<void*>(_Unwind_GetIP(context)));
  // A call on x86-64 pushes its return address just below the caller's frame.
  unwound.places.push_back(reinterpret_cast<void* const*>(_Unwind_GetCFA(context)) - 1);
  // NOLINTEND(performance-no-int-to-ptr)
  return unwound.addresses.size() < kMostFrames && !Join(unwinding) ? _URC_NO_REASON
                                                                    : _URC_END_OF_STACK;
}

}  // namespace

std::uint64_t HashOf(const std::vector<void*>& addresses) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(addresses.data()), addresses.size() * sizeof(void*)});
}

__attribute__((noinline)) std::shared_ptr<const ReturnAddresses> Unwind() {
  using Kept = std::deque<std::shared_ptr<const Unwound>>;
  // Never destroyed: CUDA's exit handlers make callbacks.
  static auto& by_depth = *new std::unordered_map<const void*, Kept>();
  static auto& latest = *new std::shared_ptr<const Unwound>();  // That reaches the outermost frame.
  static auto& mutex = *new std::mutex();
  const void* depth = __builtin_frame_address(0);
  std::unique_lock lock(mutex);
  for (const std::shared_ptr<const Unwound>& earlier : by_depth[depth]) {
    if (IsOnTheStack(*earlier)) return earlier;
  }
  const std::shared_ptr<const Unwound> last = latest;
  lock.unlock();

  auto unwound = std::make_shared<Unwound>();
  std::vector<void*>& addresses = unwound->addresses;
  Unwinding unwinding{*unwound, last.get()};
  _Unwind_Backtrace(&AddFrame, &unwinding);
  const bool is_whole = addresses.size() < kMostFrames;
  // Those before are of this function, and of a sanitizer that wraps the unwinder.
  const auto caller = std::find(addresses.begin(), addresses.end(), __builtin_return_address(0));
  const bool reaches_caller = caller != addresses.end();
  if (reaches_caller) {
    unwound->places.erase(unwound->places.begin(),
                          unwound->places.begin() + (caller - addresses.begin()));
    addresses.erase(addresses.begin(), caller);
  }
  unwound->hash = HashOf(addresses);
  if (!reaches_caller || !IsOnTheStack(*unwound)) return unwound;

  lock.lock();
  if (is_whole) latest = unwound;
  if (by_depth.size() > kMostDepths) by_depth.clear();
  Kept& kept = by_depth[depth];
  if (kept.size() == kMostAtOneDepth) kept.pop_back();
  return kept.emplace_front(std::move(unwound));
}

}  // namespace gpuexpect::detail
