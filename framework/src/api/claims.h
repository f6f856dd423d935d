// One claim for each matcher of <gpuexpect/matchers.h>, which says what it means.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "api/claim.h"

namespace gpuexpect::detail::claims {

using Number = Limit<std::uint64_t>;
using Ratio = Limit<double>;
using Time = Limit<Duration>;

// Holding the streams fills the launch queue of any body with about a thousand launches.
enum class FullQueue : bool { kIsAWait, kIsNoWait };
std::vector<Allow> WithFullQueue(std::vector<Allow> allowed, FullQueue full_queue);

// claims.cpp
Claim IsAsync(const std::vector<Allow>& allowed, FullQueue full_queue, CallSite site);
Claim Count(const Selector& selector, const Number& count, CallSite site);
Claim Count(const CallSelector& selector, const Number& count, CallSite site);
Claim Never(const CallSelector& selector, CallSite site);
Claim ForksFromAndJoins(CUstream_st* stream, std::uint64_t stream_zero, CallSite site);
Claim ForksFromAndJoins(const std::string& stream_name, CallSite site);
Claim HappensBefore(const Selector& a, const Selector& b, CallSite site);
Claim HappensBeforePairwise(const Selector& a, const Selector& b, int offset, CallSite site);
Claim Independent(const Selector& a, const Selector& b, CallSite site);
Claim LaunchLatency(const Selector& selector, double percentile, const Time& limit, CallSite site);
Claim StartLatency(const Selector& selector, const Time& limit, CallSite site);
Claim QueueTime(const Selector& selector, const Time& limit, CallSite site);
Claim KernelTime(const Selector& selector, const Time& limit, CallSite site);
Claim Span(const Selector& selector, const Time& limit, CallSite site);
Claim CopyThroughput(const Selector& selector, const Ratio& gigabytes_per_second, CallSite site);
Claim Overlap(const Selector& a, const Selector& b, const Ratio& ratio, CallSite site);
Claim Concurrency(const Selector& selector, const Ratio& ratio, CallSite site);

// memory_claims.cpp
Claim PeakMemory(MemoryKind kind, const Number& bytes, CallSite site);
Claim NoLeaks(CallSite site);
Claim PoolGrowth(const Number& bytes, CallSite site);
Claim GpuPageFaults(const Number& count, CallSite site);
Claim MigratedBytes(const Number& bytes, CallSite site);

// kernel_claims.cpp
Claim Registers(const Selector& selector, const Number& per_thread, CallSite site);
Claim LocalMemory(const Selector& selector, const Number& bytes_per_thread, CallSite site);
Claim SharedMemory(const Selector& selector, const Number& bytes_per_block, CallSite site);
Claim GridSize(const Selector& selector, const Number& blocks, CallSite site);
Claim BlockSize(const Selector& selector, const Number& threads, CallSite site);
Claim TheoreticalOccupancy(const Selector& selector, const Ratio& share, CallSite site);
Claim Instructions(const Selector& selector, const Number& count, CallSite site);
Claim DramBytes(const Selector& selector, const Number& bytes, CallSite site);
Claim L2Bytes(const Selector& selector, const Number& bytes, CallSite site);
Claim SectorsPerRequest(const Selector& selector, const Ratio& sectors, CallSite site);
Claim BankConflicts(const Selector& selector, const Number& count, CallSite site);
Claim AchievedOccupancy(const Selector& selector, const Ratio& share, CallSite site);
Claim HottestLine(const Selector& selector, const Ratio& share, CallSite site);

inline constexpr const char* kSurvivesEveryDelay =
    "gives right results whichever stream is held back";

// As GoogleTest lays a failure out, for a front that has no such habit of its own.
std::string FailureText(const Claim& claim, const Recording& run, const Judgement& judgement);
// Nothing if it survives. Throws NotRecorded.
std::optional<std::string> DelayFailure(const experimental::DelayReport& report);

}  // namespace gpuexpect::detail::claims
