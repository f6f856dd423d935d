#pragma once

#include <cstdint>
#include <map>

#include "capture/known/graphs.h"

namespace gpuexpect::detail {

struct ReadGraph {
  GraphTopology topology;
  std::map<std::uint64_t, Index> nodes_by_cupti_id;
};

// Makes CUDA calls, so not for use inside a callback. Throws Error.
ReadGraph Read(CUgraph graph, CUcontext context);

}  // namespace gpuexpect::detail
