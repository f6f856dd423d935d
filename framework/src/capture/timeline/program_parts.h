// Assembles what a running program has done since the last time. Makes no CUDA or CUPTI call.
#pragma once

#include <cstddef>
#include <optional>

#include "capture/hold/hold.h"
#include "capture/host/nvtx.h"
#include "capture/host/thread_roles.h"
#include "capture/timeline/activity.h"

namespace gpuexpect::detail {

struct ProgramPart {
  HeldRun run;
  PartPlace place;
};

// For a hold that shuts no gate, since only later records explain a stall.
class ProgramParts {
 public:
  // Whether the records so far can each be placed without the earlier ones. That is not so for a
  // conditional node's work, whose launch is found among all launches of its graph.
  [[nodiscard]] bool CanCut(const Activity& so_far) const;

  // `so_far` has every record since the first part. Nothing if there is no new call and no record.
  std::optional<ProgramPart> Next(Hold& hold, const Activity& so_far, const RangeCollector& ranges,
                                  const RoleOfThread& role_of, Gap incomplete);

 private:
  std::size_t records_taken_ = 0;
  std::size_t ranges_taken_ = 0;
  std::optional<Nanos> first_origin_;
};

}  // namespace gpuexpect::detail
