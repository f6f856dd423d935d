#include "capture/timeline/program_parts.h"

#include <algorithm>
#include <utility>

#include "capture/timeline/assemble.h"
#include "capture/timeline/conditional_work.h"

namespace gpuexpect::detail {

bool ProgramParts::CanCut(const Activity& so_far) const {
  return std::none_of(so_far.gpu.begin() + static_cast<std::ptrdiff_t>(records_taken_),
                      so_far.gpu.end(), &IsConditionalWork);
}

std::optional<ProgramPart> ProgramParts::Next(Hold& hold, const Activity& so_far,
                                              const RangeCollector& ranges,
                                              const RoleOfThread& role_of, Gap incomplete) {
  Activity added;
  std::vector<std::uint32_t> correlations;
  for (; records_taken_ < so_far.gpu.size(); ++records_taken_)
    correlations.push_back(added.gpu.emplace_back(so_far.gpu[records_taken_]).correlation);
  CallsPart calls = hold.NextPart(correlations);
  if (calls.place.calls.empty()) return std::nullopt;
  calls.held.run.pass.gaps.push_back(std::move(incomplete));

  RangeCollector::SomeRanges latest = ranges.RangesAfter(ranges_taken_);
  ranges_taken_ += latest.ranges.size() - latest.open;
  ProgramPart part{
      AssembleHeldPass(PassKind::kProgram, std::move(calls.held), added, std::move(latest.ranges),
                       role_of, [](StreamId /*id*/, const Stream& /*stream*/) {}),
      std::move(calls.place)};
  if (!first_origin_) first_origin_ = part.run.frame.origin;
  part.place.origin = part.run.frame.origin - *first_origin_;
  part.place.threads = part.run.frame.thread_ids;
  part.place.open_ranges = static_cast<Index>(latest.open);
  return part;
}

}  // namespace gpuexpect::detail
