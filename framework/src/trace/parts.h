// A running program's pass in parts, each with what is new since the one before.
//
// A part is a pass of its own. So it also has the earlier calls that its operations and memory
// changes belong to, and the streams and graphs that its calls name. A call comes again when it has
// changed, as one does when it returns.
#pragma once

#include <cstddef>
#include <vector>

#include "trace/renumbering.h"

namespace gpuexpect::detail {

// Where the records of a part belong in the whole pass.
struct PartPlace {
  Nanos origin = 0;  // Of the part's times, on a clock that all parts share.
  // For each of its calls, in ascending order, the position in the whole pass.
  std::vector<Index> calls;
  // For each of these, a number that it has in every part.
  std::vector<Index> threads;
  std::vector<Index> streams;
  std::vector<Index> graphs;
  Index open_ranges = 0;  // Its last ranges had not ended, so the next part has them again.
};

// Copies the calls that `place` lists into `part`, with their streams and graphs, and places those.
void CopyCalls(const Pass& whole, Pass& part, PartPlace& place);

class PartJoiner {
 public:
  // The part's own indices must be in range. Throws Error if `place` does not fit the part or those
  // before it.
  void Add(Pass part, const PartPlace& place);

  // It is incomplete, whatever the parts say.
  Pass Join() &&;

 private:
  Pass whole_;  // With times on the shared clock, and only the ranges that have ended.
  std::vector<Range> open_ranges_;
  Renumbering threads_;
  Renumbering streams_;
  Renumbering graphs_;
};

}  // namespace gpuexpect::detail
