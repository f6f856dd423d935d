// One claim for each matcher of <gpuexpect/matchers.h>, which says what it means. Every front calls
// these, and has no rule, default or message of its own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/claim.h"

namespace gpuexpect::detail::claims {

using Number = Limit<std::uint64_t>;
using Ratio = Limit<double>;
using Time = Limit<Duration>;

// Without one, a claim has its own default.
using Work = std::optional<Selector>;

// claims.cpp
Claim IsAsync(const std::vector<Allow>& allowed, CallSite site);
Claim Count(const Selector& selector, const Number& count, CallSite site);
Claim Count(const CallSelector& selector, const Number& count, CallSite site);
Claim Never(const CallSelector& selector, CallSite site);
Claim ForksFromAndJoins(CUstream_st* stream, std::uint64_t stream_zero, CallSite site);
Claim ForksFromAndJoins(const std::string& stream_name, CallSite site);
Claim HappensBefore(const Selector& a, const Selector& b, CallSite site);
Claim HappensBeforePairwise(const Selector& a, const Selector& b, int offset, CallSite site);
Claim Independent(const Selector& a, const Selector& b, CallSite site);
Claim LaunchLatency(const Work& work, std::optional<double> percentile, const Time& limit,
                    CallSite site);
Claim StartLatency(const Work& work, const Time& limit, CallSite site);
Claim QueueTime(const Work& work, const Time& limit, CallSite site);
Claim KernelTime(const Work& work, const Time& limit, CallSite site);
Claim Span(const Work& work, const Time& limit, CallSite site);
Claim CopyThroughput(const Work& work, const Ratio& gigabytes_per_second, CallSite site);
Claim Overlap(const Selector& a, const Selector& b, const Ratio& ratio, CallSite site);
Claim Concurrency(const Selector& selector, const Ratio& ratio, CallSite site);

// memory_claims.cpp
Claim PeakMemory(std::optional<MemoryKind> chosen, const Number& bytes, CallSite site);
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

ClaimOf<experimental::DelayReport> SurvivesEveryDelay();

}  // namespace gpuexpect::detail::claims
