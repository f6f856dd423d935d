#pragma once

#include <cstdint>
#include <map>

#include "capture/state/graphs.h"

namespace gpuexpect::detail {

struct ReadGraph {
  GraphTopology topology;
  std::map<std::uint64_t, Index> nodes_by_cupti_id;
  std::map<Index, CUfunction> kernels;  // By position.
};

// Makes CUDA calls, so not for use inside a callback. Throws Error. A process that looks for races
// gets the copies, and no ids, since it must not start CUPTI.
ReadGraph Read(CUgraph graph, CUcontext context);

}  // namespace gpuexpect::detail
