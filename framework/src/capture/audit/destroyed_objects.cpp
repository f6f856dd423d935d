#include "capture/audit/destroyed_objects.h"

#include <algorithm>

#include "support/prefixes.h"

namespace gpuexpect::detail {

LaterObjects DestroyedObjects::NoteFree(const LastingFrames& free,
                                        const LastingFrames& allocation) {
  LaterObjects later;
  for (std::size_t at = 1; at < free.size(); ++at) {
    const SourceLocation& brace = free[at];
    if (!Contains(free[at - 1].get().function, "::~")) continue;
    const auto made =
        std::find_if(allocation.begin(), allocation.end(), [&](const SourceLocation& frame) {
          return frame.function == brace.function && frame.file == brace.file;
        });
    if (made == allocation.end()) continue;
    std::vector<int>& lines = lines_[std::this_thread::get_id()][{brace.file, brace.line}];
    const auto earlier = std::find(lines.begin(), lines.end(), made->get().line) - lines.begin();
    if (earlier == static_cast<std::ptrdiff_t>(lines.size())) lines.push_back(made->get().line);
    if (earlier > 0) later[&brace] = static_cast<int>(earlier);
  }
  return later;
}

}  // namespace gpuexpect::detail
