#include "capture/audit/sighting_log.h"

#include <utility>

#include "capture/audit/child_reports.h"
#include "capture/audit/unfreed_blocks.h"
#include "capture/host/loaded_modules.h"
#include "trace/stream_rules.h"

namespace gpuexpect::detail {

Sighting SightingOf(AuditRule rule, const CudaFunction& function, LastingFrames frames) {
  Sighting sighting;
  sighting.rule = rule;
  sighting.call.name = function.name;
  sighting.call.action = function.facts->action;
  sighting.call.blocking_form = function.facts->blocking_form;
  sighting.frames = std::move(frames);
  return sighting;
}

std::uint64_t SiteNumber(const ReturnAddresses& unwound) {
  return unwound.hash + ModulesUnloaded();
}

std::uint64_t SiteNumber(const RawStack& stack) {
  return stack.Hash() + (stack.addresses.empty() ? 0 : ModulesUnloaded());
}

SightingLog::Site SightingLog::SiteOf(const RawStack& stack, std::uint64_t number) {
  return std::make_shared<const CallSiteFrames>(
      CallSiteFrames{FramesOf(stack), stack.addresses, number});
}

void SightingLog::Add(const JudgedCall& call, const ReturnAddresses& unwound, CUcontext context) {
  const std::uint64_t number = SiteNumber(unwound);
  Site& site = sites_[number];
  if (!site) site = SiteOf(StackOf(unwound), number);
  AddAt(site, call, context);
}

void SightingLog::Add(const JudgedCall& call, const RawStack& stack, CUcontext context) {
  const std::uint64_t number = SiteNumber(stack);
  Site& site = sites_[number];
  if (!site) site = SiteOf(stack, number);
  AddAt(site, call, context);
}

void SightingLog::AddAt(const Site& site, const JudgedCall& call, CUcontext context) {
  if (call.allocated) destroyed_.NoteAllocation();
  const auto made = sites_.find(call.site_of_freed);
  const LaterObjects later = made != sites_.end()
                                 ? destroyed_.NoteFree(site->frames, made->second->frames)
                                 : LaterObjects();
  for (const AuditRule rule : Members<AuditRule>()) {
    const bool is_broken = call.breaks.test(PositionOf(rule));
    if (!is_broken && !call.avoids.test(PositionOf(rule))) continue;
    if (rule == AuditRule::kLeak && call.allocated) {
      UnfreedBlocks::Get().Add({*call.allocated, context, site, call.function, call.is_captured});
      continue;
    }
    if (!seen_.emplace(site.get(), call.function, rule, !is_broken, later).second) continue;
    Sighting& sighting = sightings_.emplace_back(SightingOf(rule, *call.function, site->frames));
    sighting.avoided = !is_broken;
    sighting.later_objects = later;
    sighting.call.unexplained = call.unexplained;
    sighting.copy = CopyBetween(call.source, call.destination);
    ReportIfChild(sighting);
  }
}

std::vector<Sighting> SightingLog::Take() {
  destroyed_ = {};
  seen_.clear();
  std::vector<Sighting> next;
  next.reserve(sightings_.size());
  return std::exchange(sightings_, std::move(next));
}

std::vector<Sighting> WithLeaks(std::vector<Sighting> sightings) {
  for (Sighting& leak : UnfreedBlocks::Get().TakeLeaks()) sightings.push_back(std::move(leak));
  return sightings;
}

}  // namespace gpuexpect::detail
