// gMock matchers on a Recording. Each puts a bound on the Recording query of the same name, which
// says what is measured. Leave each `site` to its default.
#pragma once

#include <gmock/gmock-matchers.h>
#include <gpuexpect/bounds.h>
#include <gpuexpect/core.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace gpuexpect {

using RecordingMatcher = ::testing::Matcher<const Recording&>;

// The body never waits for the GPU, except as allowed.
RecordingMatcher IsAsync(std::vector<Allow> allowed = {},
                         detail::CallSite site = detail::CallSite::Here());
template <typename... More>
RecordingMatcher IsAsync(detail::Located<Allow> first, More... more) {
  return IsAsync(std::vector<Allow>{std::move(first.value), std::move(more)...}, first.site);
}

RecordingMatcher Count(const Selector& selector, const ::testing::Matcher<std::size_t>& count,
                       detail::CallSite site = detail::CallSite::Here());
RecordingMatcher Count(const CallSelector& selector, const ::testing::Matcher<std::size_t>& count,
                       detail::CallSite site = detail::CallSite::Here());
// Count(selector, 0), with advice on the calls that it finds.
RecordingMatcher Never(const CallSelector& selector,
                       detail::CallSite site = detail::CallSite::Here());

RecordingMatcher ForksFromAndJoins(CUstream_st* stream,
                                   std::uint64_t stream_zero = GPUEXPECT_DETAIL_STREAM_ZERO,
                                   detail::CallSite site = detail::CallSite::Here());
RecordingMatcher ForksFromAndJoins(const std::string& stream_name,
                                   detail::CallSite site = detail::CallSite::Here());

RecordingMatcher HappensBefore(const Selector& a, const Selector& b,
                               detail::CallSite site = detail::CallSite::Here());
RecordingMatcher HappensBeforePairwise(const Selector& a, const Selector& b, int offset = 0,
                                       detail::CallSite site = detail::CallSite::Here());
RecordingMatcher Independent(const Selector& a, const Selector& b,
                             detail::CallSite site = detail::CallSite::Here());

RecordingMatcher LaunchLatency(const ::testing::Matcher<Duration>& bound,
                               detail::CallSite site = detail::CallSite::Here());
RecordingMatcher LaunchLatency(const Selector& selector, const ::testing::Matcher<Duration>& bound,
                               detail::CallSite site = detail::CallSite::Here());
RecordingMatcher LaunchLatency(const Selector& selector, double percentile,
                               const ::testing::Matcher<Duration>& bound,
                               detail::CallSite site = detail::CallSite::Here());

RecordingMatcher StartLatency(const ::testing::Matcher<Duration>& bound,
                              detail::CallSite site = detail::CallSite::Here());
RecordingMatcher StartLatency(const Selector& selector, const ::testing::Matcher<Duration>& bound,
                              detail::CallSite site = detail::CallSite::Here());

RecordingMatcher QueueTime(const ::testing::Matcher<Duration>& bound,
                           detail::CallSite site = detail::CallSite::Here());
RecordingMatcher QueueTime(const Selector& selector, const ::testing::Matcher<Duration>& bound,
                           detail::CallSite site = detail::CallSite::Here());

RecordingMatcher KernelTime(const ::testing::Matcher<Duration>& bound,
                            detail::CallSite site = detail::CallSite::Here());
RecordingMatcher KernelTime(const Selector& selector, const ::testing::Matcher<Duration>& bound,
                            detail::CallSite site = detail::CallSite::Here());

RecordingMatcher Span(const ::testing::Matcher<Duration>& bound,
                      detail::CallSite site = detail::CallSite::Here());
RecordingMatcher Span(const Selector& selector, const ::testing::Matcher<Duration>& bound,
                      detail::CallSite site = detail::CallSite::Here());

RecordingMatcher CopyThroughput(const ::testing::Matcher<double>& gigabytes_per_second,
                                detail::CallSite site = detail::CallSite::Here());
RecordingMatcher CopyThroughput(const Selector& selector,
                                const ::testing::Matcher<double>& gigabytes_per_second,
                                detail::CallSite site = detail::CallSite::Here());

RecordingMatcher Overlap(const Selector& a, const Selector& b,
                         const ::testing::Matcher<double>& ratio,
                         detail::CallSite site = detail::CallSite::Here());
RecordingMatcher Concurrency(const Selector& selector, const ::testing::Matcher<double>& ratio,
                             detail::CallSite site = detail::CallSite::Here());

// A failure of one of these names the lines that allocated the memory.
RecordingMatcher PeakMemory(const ::testing::Matcher<std::uint64_t>& bytes,
                            detail::CallSite site = detail::CallSite::Here());
RecordingMatcher PeakMemory(MemoryKind kind, const ::testing::Matcher<std::uint64_t>& bytes,
                            detail::CallSite site = detail::CallSite::Here());
// Recording::RetainedMemory is zero.
RecordingMatcher NoLeaks(detail::CallSite site = detail::CallSite::Here());
RecordingMatcher PoolGrowth(const ::testing::Matcher<std::uint64_t>& bytes,
                            detail::CallSite site = detail::CallSite::Here());
RecordingMatcher GpuPageFaults(const ::testing::Matcher<std::uint64_t>& count,
                               detail::CallSite site = detail::CallSite::Here());
RecordingMatcher MigratedBytes(const ::testing::Matcher<std::uint64_t>& bytes,
                               detail::CallSite site = detail::CallSite::Here());

// The bound holds for every selected launch. Recording::Operations has the figures.
RecordingMatcher Registers(const Selector& selector,
                           const ::testing::Matcher<std::size_t>& per_thread,
                           detail::CallSite site = detail::CallSite::Here());
RecordingMatcher LocalMemory(const Selector& selector,
                             const ::testing::Matcher<std::size_t>& bytes_per_thread,
                             detail::CallSite site = detail::CallSite::Here());
RecordingMatcher SharedMemory(const Selector& selector,
                              const ::testing::Matcher<std::size_t>& bytes_per_block,
                              detail::CallSite site = detail::CallSite::Here());
RecordingMatcher GridSize(const Selector& selector, const ::testing::Matcher<std::size_t>& blocks,
                          detail::CallSite site = detail::CallSite::Here());
RecordingMatcher BlockSize(const Selector& selector, const ::testing::Matcher<std::size_t>& threads,
                           detail::CallSite site = detail::CallSite::Here());
RecordingMatcher TheoreticalOccupancy(const Selector& selector,
                                      const ::testing::Matcher<double>& share,
                                      detail::CallSite site = detail::CallSite::Here());

namespace experimental {

// Bounds on CountersOf.
RecordingMatcher Instructions(const Selector& selector,
                              const ::testing::Matcher<std::uint64_t>& count,
                              detail::CallSite site = detail::CallSite::Here());
RecordingMatcher DramBytes(const Selector& selector, const ::testing::Matcher<std::uint64_t>& bytes,
                           detail::CallSite site = detail::CallSite::Here());
RecordingMatcher L2Bytes(const Selector& selector, const ::testing::Matcher<std::uint64_t>& bytes,
                         detail::CallSite site = detail::CallSite::Here());
RecordingMatcher SectorsPerRequest(const Selector& selector,
                                   const ::testing::Matcher<double>& sectors,
                                   detail::CallSite site = detail::CallSite::Here());
RecordingMatcher BankConflicts(const Selector& selector,
                               const ::testing::Matcher<std::uint64_t>& count,
                               detail::CallSite site = detail::CallSite::Here());
RecordingMatcher AchievedOccupancy(const Selector& selector,
                                   const ::testing::Matcher<double>& share,
                                   detail::CallSite site = detail::CallSite::Here());

// A bound on the share of the samples that the first line of ProfileOf has.
RecordingMatcher HottestLine(const Selector& selector, const ::testing::Matcher<double>& share,
                             detail::CallSite site = detail::CallSite::Here());

// No stream's delay made the results wrong.
::testing::Matcher<const DelayReport&> SurvivesEveryDelay(
    detail::CallSite site = detail::CallSite::Here());

}  // namespace experimental
}  // namespace gpuexpect
