#include <gpuexpect/matchers.h>

#include <string>
#include <utility>

#include "api/claims.h"
#include "gtest/expectation.h"

namespace gpuexpect {
namespace {

namespace claims = detail::claims;
using detail::CallSite;
using detail::ClaimMatcher;
using detail::LimitOf;
using ::testing::Matcher;

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is released.
RecordingMatcher IsAsync(std::vector<Allow> allowed, CallSite site) {
  return ClaimMatcher(claims::IsAsync(allowed, site), site);
}

RecordingMatcher Count(const Selector& selector, const Matcher<std::size_t>& count, CallSite site) {
  return ClaimMatcher(claims::Count(selector, LimitOf(count), site), site);
}

RecordingMatcher Count(const CallSelector& selector, const Matcher<std::size_t>& count,
                       CallSite site) {
  return ClaimMatcher(claims::Count(selector, LimitOf(count), site), site);
}

RecordingMatcher Never(const CallSelector& selector, CallSite site) {
  return ClaimMatcher(claims::Never(selector, site), site);
}

RecordingMatcher ForksFromAndJoins(CUstream_st* stream, std::uint64_t stream_zero, CallSite site) {
  return ClaimMatcher(claims::ForksFromAndJoins(stream, stream_zero, site), site);
}

RecordingMatcher ForksFromAndJoins(const std::string& stream_name, CallSite site) {
  return ClaimMatcher(claims::ForksFromAndJoins(stream_name, site), site);
}

RecordingMatcher HappensBefore(const Selector& a, const Selector& b, CallSite site) {
  return ClaimMatcher(claims::HappensBefore(a, b, site), site);
}

RecordingMatcher HappensBeforePairwise(const Selector& a, const Selector& b, int offset,
                                       CallSite site) {
  return ClaimMatcher(claims::HappensBeforePairwise(a, b, offset, site), site);
}

RecordingMatcher Independent(const Selector& a, const Selector& b, CallSite site) {
  return ClaimMatcher(claims::Independent(a, b, site), site);
}

RecordingMatcher LaunchLatency(const Matcher<Duration>& bound, CallSite site) {
  return ClaimMatcher(claims::LaunchLatency({}, {}, LimitOf(bound), site), site);
}

RecordingMatcher LaunchLatency(const Selector& selector, const Matcher<Duration>& bound,
                               CallSite site) {
  return ClaimMatcher(claims::LaunchLatency(selector, {}, LimitOf(bound), site), site);
}

RecordingMatcher LaunchLatency(const Selector& selector, double percentile,
                               const Matcher<Duration>& bound, CallSite site) {
  return ClaimMatcher(claims::LaunchLatency(selector, percentile, LimitOf(bound), site), site);
}

RecordingMatcher StartLatency(const Matcher<Duration>& bound, CallSite site) {
  return ClaimMatcher(claims::StartLatency({}, LimitOf(bound), site), site);
}

RecordingMatcher StartLatency(const Selector& selector, const Matcher<Duration>& bound,
                              CallSite site) {
  return ClaimMatcher(claims::StartLatency(selector, LimitOf(bound), site), site);
}

RecordingMatcher QueueTime(const Matcher<Duration>& bound, CallSite site) {
  return ClaimMatcher(claims::QueueTime({}, LimitOf(bound), site), site);
}

RecordingMatcher QueueTime(const Selector& selector, const Matcher<Duration>& bound,
                           CallSite site) {
  return ClaimMatcher(claims::QueueTime(selector, LimitOf(bound), site), site);
}

RecordingMatcher KernelTime(const Matcher<Duration>& bound, CallSite site) {
  return ClaimMatcher(claims::KernelTime({}, LimitOf(bound), site), site);
}

RecordingMatcher KernelTime(const Selector& selector, const Matcher<Duration>& bound,
                            CallSite site) {
  return ClaimMatcher(claims::KernelTime(selector, LimitOf(bound), site), site);
}

RecordingMatcher Span(const Matcher<Duration>& bound, CallSite site) {
  return ClaimMatcher(claims::Span({}, LimitOf(bound), site), site);
}

RecordingMatcher Span(const Selector& selector, const Matcher<Duration>& bound, CallSite site) {
  return ClaimMatcher(claims::Span(selector, LimitOf(bound), site), site);
}

RecordingMatcher CopyThroughput(const Matcher<double>& gigabytes_per_second, CallSite site) {
  return ClaimMatcher(claims::CopyThroughput({}, LimitOf(gigabytes_per_second), site), site);
}

RecordingMatcher CopyThroughput(const Selector& selector,
                                const Matcher<double>& gigabytes_per_second, CallSite site) {
  return ClaimMatcher(claims::CopyThroughput(selector, LimitOf(gigabytes_per_second), site), site);
}

RecordingMatcher Overlap(const Selector& a, const Selector& b, const Matcher<double>& ratio,
                         CallSite site) {
  return ClaimMatcher(claims::Overlap(a, b, LimitOf(ratio), site), site);
}

RecordingMatcher Concurrency(const Selector& selector, const Matcher<double>& ratio,
                             CallSite site) {
  return ClaimMatcher(claims::Concurrency(selector, LimitOf(ratio), site), site);
}

RecordingMatcher PeakMemory(const Matcher<std::uint64_t>& bytes, CallSite site) {
  return ClaimMatcher(claims::PeakMemory({}, LimitOf(bytes), site), site);
}

RecordingMatcher PeakMemory(MemoryKind kind, const Matcher<std::uint64_t>& bytes, CallSite site) {
  return ClaimMatcher(claims::PeakMemory(kind, LimitOf(bytes), site), site);
}

RecordingMatcher NoLeaks(CallSite site) { return ClaimMatcher(claims::NoLeaks(site), site); }

RecordingMatcher PoolGrowth(const Matcher<std::uint64_t>& bytes, CallSite site) {
  return ClaimMatcher(claims::PoolGrowth(LimitOf(bytes), site), site);
}

RecordingMatcher GpuPageFaults(const Matcher<std::uint64_t>& count, CallSite site) {
  return ClaimMatcher(claims::GpuPageFaults(LimitOf(count), site), site);
}

RecordingMatcher MigratedBytes(const Matcher<std::uint64_t>& bytes, CallSite site) {
  return ClaimMatcher(claims::MigratedBytes(LimitOf(bytes), site), site);
}

RecordingMatcher Registers(const Selector& selector, const Matcher<std::size_t>& per_thread,
                           CallSite site) {
  return ClaimMatcher(claims::Registers(selector, LimitOf(per_thread), site), site);
}

RecordingMatcher LocalMemory(const Selector& selector, const Matcher<std::size_t>& bytes_per_thread,
                             CallSite site) {
  return ClaimMatcher(claims::LocalMemory(selector, LimitOf(bytes_per_thread), site), site);
}

RecordingMatcher SharedMemory(const Selector& selector, const Matcher<std::size_t>& bytes_per_block,
                              CallSite site) {
  return ClaimMatcher(claims::SharedMemory(selector, LimitOf(bytes_per_block), site), site);
}

RecordingMatcher GridSize(const Selector& selector, const Matcher<std::size_t>& blocks,
                          CallSite site) {
  return ClaimMatcher(claims::GridSize(selector, LimitOf(blocks), site), site);
}

RecordingMatcher BlockSize(const Selector& selector, const Matcher<std::size_t>& threads,
                           CallSite site) {
  return ClaimMatcher(claims::BlockSize(selector, LimitOf(threads), site), site);
}

RecordingMatcher TheoreticalOccupancy(const Selector& selector, const Matcher<double>& share,
                                      CallSite site) {
  return ClaimMatcher(claims::TheoreticalOccupancy(selector, LimitOf(share), site), site);
}

namespace experimental {

RecordingMatcher Instructions(const Selector& selector, const Matcher<std::uint64_t>& count,
                              CallSite site) {
  return ClaimMatcher(claims::Instructions(selector, LimitOf(count), site), site);
}

RecordingMatcher DramBytes(const Selector& selector, const Matcher<std::uint64_t>& bytes,
                           CallSite site) {
  return ClaimMatcher(claims::DramBytes(selector, LimitOf(bytes), site), site);
}

RecordingMatcher L2Bytes(const Selector& selector, const Matcher<std::uint64_t>& bytes,
                         CallSite site) {
  return ClaimMatcher(claims::L2Bytes(selector, LimitOf(bytes), site), site);
}

RecordingMatcher SectorsPerRequest(const Selector& selector, const Matcher<double>& sectors,
                                   CallSite site) {
  return ClaimMatcher(claims::SectorsPerRequest(selector, LimitOf(sectors), site), site);
}

RecordingMatcher BankConflicts(const Selector& selector, const Matcher<std::uint64_t>& count,
                               CallSite site) {
  return ClaimMatcher(claims::BankConflicts(selector, LimitOf(count), site), site);
}

RecordingMatcher AchievedOccupancy(const Selector& selector, const Matcher<double>& share,
                                   CallSite site) {
  return ClaimMatcher(claims::AchievedOccupancy(selector, LimitOf(share), site), site);
}

RecordingMatcher HottestLine(const Selector& selector, const Matcher<double>& share,
                             CallSite site) {
  return ClaimMatcher(claims::HottestLine(selector, LimitOf(share), site), site);
}

Matcher<const DelayReport&> SurvivesEveryDelay(CallSite site) {
  return ClaimMatcher(claims::SurvivesEveryDelay(), site);
}

}  // namespace experimental
}  // namespace gpuexpect
