#include "capture/audit/sighting_log.h"

#include <iterator>
#include <utility>

#include "capture/host/static_variables.h"
#include "trace/stream_rules.h"

namespace gpuexpect::detail {

void SightingLog::Add(const JudgedCall& call, const ReturnAddresses& unwound, CUcontext context) {
  const std::uint64_t site = unwound.hash;
  if (const auto [entry, added] = sites_.try_emplace(site); added) entry->second = StackOf(unwound);
  AddAt(site, call, context);
}

void SightingLog::Add(const JudgedCall& call, const RawStack& stack, CUcontext context) {
  AddAt(sites_.try_emplace(stack.Hash(), stack).first->first, call, context);
}

void SightingLog::AddAt(std::uint64_t site, const JudgedCall& call, CUcontext context) {
  for (const AuditRule rule : Members<AuditRule>()) {
    const bool is_broken = call.breaks.test(PositionOf(rule));
    if (!is_broken && !call.avoids.test(PositionOf(rule))) continue;
    if (rule == AuditRule::kLeak && call.allocated) {
      allocations_[call.allocated->block] = {*call.allocated, context, call.function, site};
      continue;
    }
    const auto [entry, added] = sightings_.try_emplace({site, call.function, rule, !is_broken});
    if (!added) continue;
    entry->second.call.unexplained = call.unexplained;
    entry->second.copy = CopyBetween(call.source, call.destination);
  }
}

void SightingLog::NoteDestroyed(CUcontext context) {
  for (auto entry = allocations_.begin(); entry != allocations_.end();)
    entry = entry->second.context == context ? allocations_.erase(entry) : std::next(entry);
}

// A block that a static variable points to is kept for later calls, whichever test made it.
void SightingLog::AddLeaks() {
  std::map<std::uint64_t, std::vector<const Allocation*>> by_site;
  for (const auto& [block, allocation] : allocations_) {
    if (!WasFreed(allocation.block)) by_site[allocation.site].push_back(&allocation);
  }
  for (const auto& [site, allocations] : by_site) {
    const StaticPointers pointers(sites_.at(site));
    for (const Allocation* allocation : allocations) {
      const std::uint64_t bytes = allocation->block.bytes.value_or(0);
      if (allocation->block.address != 0 && pointers.AnyInto(allocation->block.address, bytes))
        continue;
      Sighting& leak = sightings_[{site, allocation->function, AuditRule::kLeak, false}];
      ++leak.leaked_blocks;
      leak.leaked_bytes += bytes;
    }
  }
}

std::vector<Sighting> SightingLog::Finish() && {
  AddLeaks();
  std::vector<Sighting> sightings;
  sightings.reserve(sightings_.size());
  for (auto& [key, sighting] : sightings_) {
    const auto& [site, function, rule, avoided] = key;
    sighting.rule = rule;
    sighting.avoided = avoided;
    sighting.call.name = function->name;
    sighting.call.action = function->facts->action;
    sighting.call.blocking_form = function->facts->blocking_form;
    sighting.frames = FramesOf(sites_.at(site));
    sightings.push_back(std::move(sighting));
  }
  return sightings;
}

}  // namespace gpuexpect::detail
