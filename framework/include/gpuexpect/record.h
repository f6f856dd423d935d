#pragma once

#include <gpuexpect/detail/specs.h>
#include <gpuexpect/recording.h>

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpuexpect {

namespace detail {

struct RecordPlan {
  int warmup_passes = 2;
  std::optional<int> timed_passes;  // Otherwise until the figures are steady.
  bool cold = false;
  bool once = false;
  bool counters = false;
  bool sampling = false;
  bool cold_l2 = false;
  std::vector<DeclaredWork> declared;
  std::function<void()> before_each;
};

}  // namespace detail

// How often Record runs the body. Each setter returns a changed copy.
class Options {
 public:
  // Unrecorded runs that come first. The default is 2.
  [[nodiscard]] Options Warmup(int passes) const;
  // Exactly this many timed runs; with 0, only exact questions can be judged. By default there are
  // 10 to 100, and they stop as soon as the figures are steady.
  [[nodiscard]] Options Passes(int passes) const;
  // Runs before every run of the body. Its GPU work is finished first and is not recorded.
  [[nodiscard]] Options BeforeEach(std::function<void()> reset) const;
  // No warm-up, so that first-use waits show. The body must not have run in this process.
  [[nodiscard]] Options Cold() const;
  // Runs the body exactly once, as the held pass. Timing cannot be judged.
  [[nodiscard]] Options Once() const;

 private:
  friend const detail::RecordPlan& PlanOf(const Options& options) { return options.plan_; }
  friend detail::RecordPlan& PlanOf(Options& options) { return options.plan_; }

  detail::RecordPlan plan_;
};

// Why no GPU can be used, or nothing if one can. Initialises CUDA.
std::optional<std::string> WhyNoGpu();

namespace detail {

struct Body {
  void (*run)(void* callable);
  void* callable;
  const void* identity;  // Equal for two bodies that are the same code.
};

Recording RecordBody(const Options& options, const Body& body);

template <typename Callable>
void RunCallable(void* callable) {
  (void)(*static_cast<Callable*>(callable))();
  // A tail call out of an inlined body would take the user's line off the stack.
  asm volatile("");
}

template <typename Callable>
const void* IdentityOf(const Callable& /*callable*/) {
  static char tag = 0;
  return &tag;
}
template <typename Result>
const void* IdentityOf(Result (*function)()) {
  return reinterpret_cast<const void*>(function);
}
template <typename Result>
const void* IdentityOf(const std::function<Result()>& function) {
  const auto* pointer = function.template target<Result (*)()>();
  return pointer != nullptr ? IdentityOf(*pointer) : &function.target_type();
}

// Tells the audit that the program will trace GPU work. Makes no CUDA call, and returns true.
bool NoteUseOfRecord() noexcept;

// Initialised as the program starts, and only in one that uses it.
template <typename>
inline const bool kUsesRecord = NoteUseOfRecord();

}  // namespace detail

// Runs `body` several times under CUPTI; see docs/how-it-works.md. The device is idle when it
// returns. An exception from the body is passed on.
//
// Where no GPU can be used the body does not run. Where another tool holds CUPTI it runs once.
// Either way the result says why it is empty.
template <typename Callable>
Recording Record(const Options& options, Callable&& body) {
  (void)detail::kUsesRecord<Callable>;
  const void* identity = detail::IdentityOf(body);
  auto call = [&body] { (void)body(); };
  return detail::RecordBody(options, {&detail::RunCallable<decltype(call)>, &call, identity});
}

template <typename Callable>
Recording Record(Callable&& body) {
  return Record(Options(), std::forward<Callable>(body));
}

}  // namespace gpuexpect
