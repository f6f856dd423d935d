// Tells queries that wait from queries that only look.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Whether the call is a query, or one of those that a loop makes around its queries. It goes by the
// name, so it serves timed passes too.
bool OnlyLooks(const Call& call);

// The threads of the pass that run the body or enqueue work. The others only watch, as some of
// NCCL's and JAX's do.
std::set<std::uint32_t> WorkingThreads(const Pass& pass);

// Whether the stall is a loop of such a thread that nobody was waiting for: as its work was
// released, a working thread was standing at a full launch queue.
bool OnlyWatches(const Pass& pass, const Stall& stall);

// A caching allocator asks about its oldest event in each allocation, and never waits for it.
bool MayBeAnAllocators(const Call& query);

// Whether the thread went on from the query at that position without having heard "ready".
bool GaveUp(const Pass& pass, Index query);

// A query in scope that ends a row of not-ready ones in a timed pass, or null. PyTorch's allocators
// make other calls between theirs.
const Call* FindPollingLoop(const Pass& timed);

// The queries of a held pass that found ready an event which an earlier run recorded. The device is
// idle between passes, so a loop there ends at once.
std::vector<Index> QueriesOfEarlierRuns(const Pass& pass);

}  // namespace gpuexpect::detail
