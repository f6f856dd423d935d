#include "support/planted_races.h"

#include <algorithm>
#include <bitset>
#include <random>

#include "analysis/races/races.h"

namespace planted {
namespace {

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  Steps Generate() {
    for (unsigned left = 6 + Below(20); left > 0; --left) AddStep();
    if (pool_is_live_) Add(Does::kFree, {WholePool(AccessKind::kFree)});
    Add(Does::kSyncDevice);
    return std::move(steps_);
  }

 private:
  unsigned Below(std::size_t limit) { return static_cast<unsigned>(random_() % limit); }

  static Pattern WholePool(AccessKind kind) { return {Memory::kPool, 0, kMemoryBytes, 0, 1, kind}; }

  // Near the border between two pages, where most of them meet.
  Pattern Place(Pattern pattern) {
    pattern.memory = static_cast<Memory>(Below(pool_is_live_ ? 3 : 2));
    pattern.offset = (kMemoryBytes / 2) - 96 + (pattern.size * Below(128 / pattern.size));
    pattern.stride = pattern.size * (1 + Below(3));
    return pattern;
  }

  Pattern AnyPattern(AccessKind kind) {
    const unsigned size = kind == AccessKind::kAtomic ? 4U << Below(2) : 1U << Below(5);
    return Place({{}, 0, size, 0, 1 + Below(Below(4) == 0 ? 70 : 6), kind});
  }

  void Add(Does does, std::vector<Pattern> patterns = {}) {
    // Whether a wait on the legacy stream orders the blocking streams is not certain.
    const unsigned stream =
        does == Does::kWait ? 1 + Below(kStreams.size() - 1) : Below(kStreams.size());
    steps_.push_back({does, stream, Below(kEvents), std::move(patterns)});
  }

  void AddCopy() {
    const Pattern source = AnyPattern(AccessKind::kRead);
    Pattern destination = Place(source);
    destination.kind = AccessKind::kWrite;
    if (source.memory != destination.memory) Add(Does::kCopy, {source, destination});
  }

  void AddHostAccess() {
    Pattern pattern = AnyPattern(Below(2) == 0 ? AccessKind::kRead : AccessKind::kWrite);
    pattern.memory = Memory::kPinned;
    pattern.count = 1;
    // How far an access at the start of a page reaches is in doubt.
    if (pattern.offset == kMemoryBytes / 2) pattern.size = 1;
    if (steps_.empty() || steps_.back().does != Does::kHost) Add(Does::kHost, {pattern});
  }

  void AddStep() {
    constexpr std::array kKinds{AccessKind::kRead, AccessKind::kWrite, AccessKind::kAtomic};
    const unsigned choice = Below(24);
    if (choice < 7) return Add(Does::kKernel, {AnyPattern(kKinds.at(Below(3)))});
    if (choice < 10) return AddCopy();
    if (choice < 11) return Add(Does::kMemset, {AnyPattern(AccessKind::kWrite)});
    if (choice < 14) return AddHostAccess();
    if (choice < 17) return Add(Does::kRecord);
    if (choice < 20) return Add(Does::kWait);
    if (choice < 22) {
      pool_is_live_ = !pool_is_live_;
      return Add(pool_is_live_ ? Does::kAllocate : Does::kFree,
                 {WholePool(pool_is_live_ ? AccessKind::kAllocate : AccessKind::kFree)});
    }
    Add(std::array{Does::kSyncStream, Does::kSyncStream, Does::kSyncEvent, Does::kSyncDevice}.at(
        Below(4)));
  }

  std::mt19937 random_;
  Steps steps_;
  bool pool_is_live_ = false;
};

using StepSet = std::bitset<32>;

// For each step, those that have ended when it begins.
std::vector<StepSet> EndedBefore(const Steps& steps) {
  std::vector<StepSet> before;
  std::array<StepSet, kStreams.size()> streams{};
  std::array<StepSet, kEvents> events{};
  StepSet host;
  for (const Step& step : steps) {
    StepSet& stream = streams.at(step.stream);
    const StepSet ahead = host | (step.stream < 2 ? streams[0] | streams[1] : stream);
    const StepSet itself = StepSet().set(before.size());
    before.push_back(step.does == Does::kHost ? host : ahead);
    if (step.does == Does::kHost) {
      host |= itself;
    } else if (step.does == Does::kRecord) {
      events.at(step.event) = ahead;
      stream |= step.stream == 0 ? ahead : host;
    } else if (step.does == Does::kWait) {
      stream |= host | events.at(step.event);
    } else if (step.does == Does::kSyncStream) {
      host |= step.stream == 0 ? ahead : stream;
    } else if (step.does == Does::kSyncEvent) {
      host |= events.at(step.event);
    } else if (step.does == Does::kSyncDevice) {
      for (const StepSet& one : streams) host |= one;
    } else {
      stream = ahead | itself;
    }
  }
  return before;
}

std::bitset<kMemoryBytes> BytesOf(const Pattern& pattern) {
  std::bitset<kMemoryBytes> bytes;
  for (unsigned at = 0; at < pattern.count * pattern.size; ++at)
    bytes.set(pattern.offset + (at / pattern.size * pattern.stride) + (at % pattern.size));
  return bytes;
}

bool Conflict(const Pattern& a, const Pattern& b) {
  const bool harmless =
      a.kind == b.kind && (a.kind == AccessKind::kRead || a.kind == AccessKind::kAtomic);
  return a.memory == b.memory && !harmless && (BytesOf(a) & BytesOf(b)).any();
}

}  // namespace

Steps RandomSteps(unsigned seed) { return Generator(seed).Generate(); }

Pairs RacesByReference(const Steps& steps) {
  const std::vector<StepSet> before = EndedBefore(steps);
  Pairs races;
  unsigned pool_since = 0;
  for (unsigned later = 0; later < steps.size(); ++later) {
    if (steps[later].does == Does::kAllocate) pool_since = later;
    for (unsigned earlier = 0; earlier < later; ++earlier) {
      for (const Pattern& a :
           before[later][earlier] ? std::vector<Pattern>() : steps[earlier].patterns) {
        const auto conflicts = [&](const Pattern& b) { return Conflict(a, b); };
        const std::vector<Pattern>& others = steps[later].patterns;
        if ((a.memory != Memory::kPool || earlier >= pool_since) &&
            std::any_of(others.begin(), others.end(), conflicts))
          races.emplace(earlier, later);
      }
    }
  }
  return races;
}

Pairs RacesByGpuexpect(gpuexpect::detail::Pass pass, const std::vector<unsigned>& step_of_call) {
  namespace detail = gpuexpect::detail;
  // With a line for each call, no two races are reported as one.
  int line = 0;
  for (detail::Call& call : pass.calls)
    call.stack =
        std::make_shared<detail::Stack>(detail::Stack{{"user.cu", ++line, "Run()", "", 0}});
  Pairs races;
  for (const detail::Race& race : detail::FindRaces(detail::OrderGraph(pass))) {
    std::pair steps(step_of_call.at(pass.accesses[race.first].call),
                    step_of_call.at(pass.accesses[race.second].call));
    if (race.doubt != detail::Doubt::kNone) std::swap(steps.first, steps.second);
    races.insert(steps);
  }
  return races;
}

}  // namespace planted
