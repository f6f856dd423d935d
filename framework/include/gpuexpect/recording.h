#pragma once

#include <gpuexpect/allow.h>
#include <gpuexpect/call_selector.h>
#include <gpuexpect/detail/call_site.h>
#include <gpuexpect/errors.h>
#include <gpuexpect/findings.h>
#include <gpuexpect/selector.h>
#include <gpuexpect/values.h>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gpuexpect {

namespace detail {
struct Trace;
struct RecordingAccess;
}  // namespace detail

// What Record saw. Immutable and cheap to copy.
//
// Every query throws CannotJudge when the evidence for it is missing, which includes a selector
// that matches nothing (Count and Operations excepted). Leave each `site` to its default: it puts
// the caller's line into that exception.
class Recording {
 public:
  using Site = detail::CallSite;

  // Both throw Error, naming the file and the cause.
  static Recording Load(const std::string& path);
  void Save(const std::string& path) const;

  // Why nothing was recorded, if so. Queries then throw NotRecorded.
  [[nodiscard]] std::optional<std::string> WhyNotRecorded() const;

  // The same recording narrowed to an NVTX range, as Selector::In narrows a selector. Order that
  // comes from calls outside the range still counts.
  Recording In(const std::string& range, std::optional<std::size_t> occurrence = std::nullopt,
               Site site = Site::Here()) const;
  // A sentence for each NVTX range that the body opens and does not close, or the reverse.
  std::vector<std::string> UnbalancedRanges(Site site = Site::Here()) const;

  // Exact answers, from the held pass.

  // The host waits that `allowed` does not cover, in the order they happened. If there is none but
  // a timed pass shows one, this throws CannotJudge.
  std::vector<Wait> Waits(const std::vector<Allow>& allowed = {}, Site site = Site::Here()) const;
  std::vector<Operation> Operations(const Selector& selector = gpuexpect::Operations(),
                                    Site site = Site::Here()) const;
  std::size_t Count(const Selector& selector, Site site = Site::Here()) const;
  std::vector<ApiCall> Calls(const CallSelector& selector = gpuexpect::Calls(),
                             Site site = Site::Here()) const;
  std::size_t Count(const CallSelector& selector, Site site = Site::Here()) const;
  // Whether CUDA guarantees that every `a` ends before any `b` starts.
  Verdict HappensBefore(const Selector& a, const Selector& b, Site site = Site::Here()) const;
  // The same for a[i] and b[i + offset], for every i where both exist.
  Verdict HappensBeforePairwise(const Selector& a, const Selector& b, int offset = 0,
                                Site site = Site::Here()) const;
  // Whether no `a` and `b` are ordered either way, and the host does not wait between them.
  Verdict Independent(const Selector& a, const Selector& b, Site site = Site::Here()) const;
  // Whether all work follows the stream's earlier work and precedes its later work, as if it were
  // on that stream. `stream` and `stream_zero` are as for Selector::On.
  Verdict ForksFromAndJoins(CUstream_st* stream,
                            std::uint64_t stream_zero = GPUEXPECT_DETAIL_STREAM_ZERO,
                            Site site = Site::Here()) const;
  Verdict ForksFromAndJoins(const std::string& stream_name, Site site = Site::Here()) const;

  // Memory, in bytes, from a run with nothing held. A pool inside a library hides its blocks.

  // The most that the body has allocated at once, above what there was at its start. `kind` is
  // kDevice, which includes managed memory, kManaged or kPinned.
  std::uint64_t PeakMemory(MemoryKind kind = MemoryKind::kDevice, Site site = Site::Here()) const;
  // How much more device memory one run allocates than it frees, plus the same for pinned memory.
  std::uint64_t RetainedMemory(Site site = Site::Here()) const;
  // What stream-ordered memory pools take from the driver in one run.
  std::uint64_t PoolGrowth(Site site = Site::Here()) const;
  // In managed memory. The faults are counted in the groups that the driver serves.
  std::uint64_t GpuPageFaults(Site site = Site::Here()) const;
  // Between the host and a GPU, on a fault or by a prefetch.
  std::uint64_t MigratedBytes(Site site = Site::Here()) const;

  // Measurements, from the timed passes. Each is a median unless it takes a percentile.

  // Host time inside the calls that submitted the selected work. `percentile` is from 0 to 100.
  Duration LaunchLatency(const Selector& selector = Kernels(), double percentile = 50,
                         Site site = Site::Here()) const;
  // From the start of the call to the start of the work, where the GPU had nothing else to do.
  Duration StartLatency(const Selector& selector = Kernels(), Site site = Site::Here()) const;
  // The longest that a selected operation waits to start once it is ready, which is when it has
  // been submitted and all that it is ordered after has ended.
  Duration QueueTime(const Selector& selector = Kernels(), Site site = Site::Here()) const;
  // How long at least one selected operation is running, in one run of the body.
  Duration KernelTime(const Selector& selector = Kernels(), Site site = Site::Here()) const;
  // From the first selected operation's start to the last one's end.
  Duration Span(const Selector& selector = gpuexpect::Operations(), Site site = Site::Here()) const;
  // Bytes over busy time, in GB/s (10^9 bytes a second).
  double CopyThroughput(const Selector& selector = Copies(), Site site = Site::Here()) const;
  // Time that both are busy, over the smaller busy time: 1 means the shorter is wholly hidden.
  double Overlap(const Selector& a, const Selector& b, Site site = Site::Here()) const;
  // The share of the selected work's busy time in which two or more of its operations run.
  double Concurrency(const Selector& selector, Site site = Site::Here()) const;

  // Explanations, from the timed pass with the median span.

  // The chain of host and GPU work that decides how long the body takes, in time order.
  std::vector<CriticalStep> CriticalPath(Site site = Site::Here()) const;
  std::vector<OperationSchedule> Schedule(const Selector& selector = gpuexpect::Operations(),
                                          Site site = Site::Here()) const;
  // Nothing if the shorter side is wholly hidden.
  std::optional<Advice> WhyNoOverlap(const Selector& a, const Selector& b,
                                     Site site = Site::Here()) const;
  // Lost overlap of copies and kernels, queued and slow copies, low concurrency and idle gaps.
  std::vector<Advice> Advise(Site site = Site::Here()) const;

 private:
  friend detail::RecordingAccess;
  Recording() = default;

  std::shared_ptr<const detail::Trace> trace_;  // Null if nothing was recorded.
  std::string why_not_recorded_;
};

// Prints a one-line summary, such as "49 operations on 3 streams".
std::ostream& operator<<(std::ostream& out, const Recording& recording);

}  // namespace gpuexpect
