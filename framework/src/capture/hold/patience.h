#pragma once

#include <algorithm>
#include <map>

#include "capture/held_run.h"

namespace gpuexpect::detail {

inline constexpr Nanos kMillisecond = 1'000'000;

// Long enough for a call that does not block to have returned.
inline constexpr Nanos kMoment = 3 * kMillisecond;

// How long the body may stand still at each place. It shrinks with every stall, because a body that
// waits a thousand times must not take a thousand times the patience.
class Patience {
 public:
  explicit Patience(const HoldPlan& plan) : plan_(plan), at_(plan.patience_at) {
    for (const auto& [site, patience] : at_) shortest_ = std::min(shortest_, patience);
  }

  [[nodiscard]] Nanos anywhere() const { return anywhere_; }
  [[nodiscard]] Nanos At(SiteKey site) const {
    const auto found = at_.find(site);
    return found != at_.end() ? found->second : anywhere_;
  }
  // For a call that was given what it needs, before every gate is opened.
  [[nodiscard]] Nanos escalation() const { return escalation_; }
  // If the watchdog slept for longer, the process was paused or starved and the body with it, so
  // the rest of that time does not count. One such sleep must use up little of any patience.
  [[nodiscard]] Nanos LongestTick() const {
    return std::max(4 * kMillisecond, std::min({shortest_, anywhere_, escalation_}) / 25);
  }

  // Returns whether the stall was hurried by those at other sites.
  bool NoteStall(SiteKey site) {
    const bool hurried = at_.count(site) == 0 && anywhere_ < plan_.patience;
    const Nanos patience = At(site);
    at_[site] = Halved(patience);
    shortest_ = std::min(shortest_, at_[site]);
    if (plan_.hurries) anywhere_ = Halved(anywhere_);
    return hurried;
  }
  void NoteEscalation() { escalation_ = Halved(escalation_); }

 private:
  static Nanos Halved(Nanos patience) { return std::max(patience / 2, 5 * kMillisecond); }

  const HoldPlan& plan_;
  Nanos anywhere_ = plan_.patience;
  Nanos escalation_ = plan_.patience;
  Nanos shortest_ = plan_.patience;  // Of those in `at_`.
  std::map<SiteKey, Nanos> at_;
};

}  // namespace gpuexpect::detail
