// One closing brace destroys many objects, whose frees then have the same call stack but for
// addresses that change from build to build. This numbers them by the lines that made them.
#pragma once

#include <map>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "trace/sighting.h"

namespace gpuexpect::detail {

class DestroyedObjects {
 public:
  // Objects that a thread makes from now on are not destroyed together with its earlier ones.
  void NoteAllocation() { lines_.erase(std::this_thread::get_id()); }

  LaterObjects NoteFree(const LastingFrames& free, const LastingFrames& allocation);

 private:
  using Brace = std::pair<std::string_view /*file*/, int /*line*/>;

  // In the order in which their objects were destroyed.
  std::map<std::thread::id, std::map<Brace, std::vector<int>>> lines_;
};

}  // namespace gpuexpect::detail
