#include "capture/host/nvtx.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <utility>

#include "capture/host/nvtx_state.h"
#include "trace/tidying.h"

namespace gpuexpect::detail {
namespace {

struct State {
  std::mutex mutex;
  std::map<std::string, Name> texts;
  std::map<std::uint64_t, std::string> stream_names;
  // Ranges opened while no collector lives start at time 0.
  std::map<std::pair<std::uint32_t, const Name*>, std::vector<Range>> pushed;
  std::map<std::uint64_t, Range> started;
  std::uint64_t last_id = 0;
  Nanos (*clock)() = nullptr;  // Set while a collector lives.
  std::vector<Range> closed;
  void (*observer)(const Range&, bool) = nullptr;

  // Lets go of the lock first, because the observer takes locks of its own.
  void Announce(std::unique_lock<std::mutex>& lock, const Range& range, bool opens) const {
    if (observer == nullptr) return;
    const Range unguarded = range;  // NOLINT(performance-unnecessary-copy-initialization)
    lock.unlock();
    observer(unguarded, opens);
  }

  void Close(Range range) {
    if (clock == nullptr) return;
    range.end = clock();
    closed.push_back(std::move(range));
  }
};

// Never destroyed: NVTX calls can come from static destructors.
State& TheState() {  // NOLINT(misc-no-recursion): the handlers run later.
  static auto* const kState = [] {
    // A forked child begins anew if another thread was changing this. Locking it across the fork
    // would hang beside a handler of the program's that joins a thread with ranges.
    pthread_atfork(nullptr, nullptr, [] {
      State& state = TheState();
      if (state.mutex.try_lock()) return state.mutex.unlock();
      const auto observer = state.observer;
      (new (&state) State())->observer = observer;
    });
    return new State();
  }();
  return *kState;
}

std::uint32_t ThisThread() {
  thread_local const auto kId = static_cast<std::uint32_t>(gettid());
  return kId;
}

Range Open(const State& state, const Name* domain, Name name, bool process_wide) {
  Range range;
  range.name = std::move(name);
  if (domain != nullptr) range.domain = *domain;
  range.thread = ThisThread();
  range.process_wide = process_wide;
  range.start = state.clock != nullptr ? state.clock() : 0;
  return range;
}

}  // namespace

const Name* InternNvtxText(const std::string& text) {
  State& state = TheState();
  const std::scoped_lock lock(state.mutex);
  return &state.texts.try_emplace(text, text).first->second;
}

int PushRange(const Name* domain, Name name) {
  State& state = TheState();
  std::unique_lock lock(state.mutex);
  std::vector<Range>& stack = state.pushed[{ThisThread(), domain}];
  const int depth = static_cast<int>(stack.size());
  state.Announce(lock,
                 stack.emplace_back(Open(state, domain, std::move(name), /*process_wide=*/false)),
                 /*opens=*/true);
  return depth;
}

int PopRange(const Name* domain) {
  State& state = TheState();
  std::unique_lock lock(state.mutex);
  const auto stack = state.pushed.find({ThisThread(), domain});
  if (stack == state.pushed.end()) {
    Range stray = Open(state, domain, Name(), /*process_wide=*/false);
    stray.never_opened = true;
    state.Close(std::move(stray));
    return -1;
  }
  const Range range = std::move(stack->second.back());
  state.Close(range);
  stack->second.pop_back();
  const int depth = static_cast<int>(stack->second.size());
  if (depth == 0) state.pushed.erase(stack);
  state.Announce(lock, range, /*opens=*/false);
  return depth;
}

std::uint64_t StartRange(const Name* domain, Name name) {
  State& state = TheState();
  std::unique_lock lock(state.mutex);
  const std::uint64_t id = ++state.last_id;
  state.Announce(lock,
                 state.started[id] = Open(state, domain, std::move(name), /*process_wide=*/true),
                 /*opens=*/true);
  return id;
}

void EndRange(std::uint64_t id) {
  State& state = TheState();
  std::unique_lock lock(state.mutex);
  const auto range = state.started.extract(id);
  if (!range) return;
  state.Close(range.mapped());
  state.Announce(lock, range.mapped(), /*opens=*/false);
}

void ObserveRanges(void (*observer)(const Range& range, bool opens)) {
  TheState().observer = observer;
}

void NameStream(std::uint64_t handle, std::string name) {
  State& state = TheState();
  const std::scoped_lock lock(state.mutex);
  state.stream_names[handle] = std::move(name);
}

std::string NvtxStreamName(std::uint64_t handle) {
  State& state = TheState();
  const std::scoped_lock lock(state.mutex);
  const auto found = state.stream_names.find(handle);
  return found == state.stream_names.end() ? "" : found->second;
}

void ForgetNvtxStreamName(std::uint64_t handle) {
  State& state = TheState();
  const std::scoped_lock lock(state.mutex);
  state.stream_names.erase(handle);
}

RangeCollector::RangeCollector(Nanos (*clock)()) : clock_(clock), start_(clock()) {
  State& state = TheState();
  const std::scoped_lock lock(state.mutex);
  state.clock = clock;
}

RangeCollector::~RangeCollector() {
  State& state = TheState();
  const std::scoped_lock lock(state.mutex);
  state.clock = nullptr;
  state.closed.clear();
}

RangeCollector::SomeRanges RangeCollector::RangesAfter(std::size_t ended) const {
  State& state = TheState();
  const std::scoped_lock lock(state.mutex);
  std::vector<Range> ranges(state.closed.begin() + static_cast<std::ptrdiff_t>(ended),
                            state.closed.end());
  const std::size_t closed = ranges.size();
  for (Range& range : ranges) range.never_opened |= range.start < start_;
  const Nanos now = clock_();
  const auto add_open = [&](Range range) {
    range.left_open = range.start >= start_;
    range.end = now;
    ranges.push_back(std::move(range));
  };
  for (const auto& [owner, stack] : state.pushed)
    std::for_each(stack.begin(), stack.end(), add_open);
  for (const auto& [id, range] : state.started) add_open(range);
  for (Range& range : ranges) range.start = std::max(range.start, start_);
  const std::size_t open = ranges.size() - closed;
  return {std::move(ranges), open};
}

std::vector<Range> RangeCollector::Ranges() const {
  std::vector<Range> ranges = RangesAfter(0).ranges;
  SortRanges(ranges);
  return ranges;
}

}  // namespace gpuexpect::detail
