#include "report/text/advice_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/text/order_text.h"
#include "report/text/phrases.h"
#include "support/spelling.h"

namespace gpuexpect::detail {
namespace {

std::string AdviceTime(Nanos nanos) { return FormatNanos(static_cast<double>(nanos)); }

std::string QueuedText(const Pass& pass, Index copy, Index ahead) {
  return fmt::format(
      "\n    {}\n    is queued behind {}.\n    Copies in one direction share the link. Split the "
      "large one, or submit the small one first.",
      OpPhrase(pass, copy), OpPhrase(pass, ahead));
}

// Continues "because ".
std::string CauseText(const Pass& pass, const LostOverlap& lost) {
  const std::string both = PairLines(pass, lost.pair);
  const std::string subject =
      lost.late == lost.pair.b ? "The second"
                               : "The second follows " + OpPhrase(pass, lost.late) + ",\n    which";
  if (lost.wait) return DependenceText(pass, {lost.pair, std::nullopt, lost.wait});
  if (lost.path && lost.path->pair.a == lost.pair.a)
    return DependenceText(pass, {lost.pair, lost.path, std::nullopt});
  if (lost.path) {
    return fmt::format("the second of these waits for other work:{}\n  With that work, {}", both,
                       PathText(pass, *lost.path));
  }
  if (lost.kind == AdviceKind::kQueuedBehindCopy) {
    return "these two are independent, but a copy is queued behind another:" + both +
           QueuedText(pass, lost.late, lost.ahead);
  }
  if (lost.kind == AdviceKind::kLaunchedTooSlowly) {
    const Op& first = pass.ops[lost.pair.a];
    const Op& late = pass.ops[lost.late];
    return fmt::format(
        "the host launched too slowly:{}\n    {} was submitted {} after the first started, and the "
        "first takes {}.\n"
        "    Do less on the host between them, enlarge the work, or use a CUDA graph.",
        both, subject, AdviceTime(std::min(pass.calls[late.call].end, late.start) - first.start),
        AdviceTime(first.end - first.start));
  }
  return fmt::format(
      "these two are independent, but the GPU did not run them together:{}\n    {} was ready in "
      "time. The first may fill the "
      "GPU, or their streams may share a\n    hardware queue (see CUDA_DEVICE_MAX_CONNECTIONS).",
      both, subject);
}

std::string ExposedText(const Pass& pass, const ExposedCollective& exposed) {
  const Op& op = pass.ops[exposed.op];
  const std::string how_long = fmt::format("is exposed for {} of its {}", AdviceTime(exposed.time),
                                           AdviceTime(op.end - op.start));
  const std::string which =
      exposed.count == 1
          ? "The collective " + how_long
          : fmt::format("The collectives are exposed for {} in all. Number {} of {} {}",
                        AdviceTime(exposed.time_of_all), exposed.position + 1, exposed.count,
                        how_long);
  return fmt::format("{}:\n    {}\n  ", which, OpPhrase(pass, exposed.op));
}

std::string SlowCopiesText(const Pass& pass, const SlowCopies& slow) {
  return fmt::format(
      "Copy throughput is low: {:.3g} GB/s over {} of {} on average, such as\n    {}\n    {}",
      slow.gigabytes_per_second, Counted(slow.count, "copy", "copies"),
      FormatBytes(static_cast<std::uint64_t>(slow.mean_bytes)), OpPhrase(pass, slow.example),
      slow.pageable ? Spelt("Pageable memory is copied twice. Allocate it with cudaMallocHost.",
                            "Pageable memory is copied twice. Pin it, as with Tensor.pin_memory().")
                    : "Small copies are mostly overhead. Combine them into larger ones.");
}

std::string IdleGapText(const Pass& pass, const IdleGap& gap) {
  std::string text = fmt::format("The GPU is idle for {} before\n    {}", AdviceTime(gap.time),
                                 OpPhrase(pass, gap.next));
  if (!gap.host_was_late)
    return text + "\n    It had been submitted. Look for a host function or a wait ahead of it.";
  if (gap.longest_call == kNone)
    return text + "\n    The host was in its own code. Submit the work earlier.";
  return text + fmt::format("\n    The host was in {}.", CallPhrase(pass.calls[gap.longest_call]));
}

}  // namespace

Advice ExplainLostOverlap(const Pass& pass, const LostOverlap& lost) {
  return {lost.kind, (lost.collective ? ExposedText(pass, *lost.collective) : "") +
                         "Overlap is lost because " + CauseText(pass, lost)};
}

std::vector<std::pair<Advice, Index>> PlacedAdvice(const Pass& pass, const Inefficiencies& found) {
  std::vector<std::pair<Advice, Index>> advice;
  if (found.lost_overlap)
    advice.emplace_back(ExplainLostOverlap(pass, *found.lost_overlap), found.lost_overlap->pair.b);
  const auto add = [&](AdviceKind kind, Index op, std::string text) {
    advice.emplace_back(Advice{kind, std::move(text)}, op);
  };
  if (const std::optional<QueuedCopy>& queued = found.queued_copy) {
    add(AdviceKind::kQueuedBehindCopy, queued->copy,
        fmt::format("A copy waits {} for an unrelated one:{}", AdviceTime(queued->time),
                    QueuedText(pass, queued->copy, queued->ahead)));
  }
  for (const SlowCopies& slow : found.slow_copies)
    add(AdviceKind::kLowCopyThroughput, slow.example, SlowCopiesText(pass, slow));
  if (const std::optional<LowConcurrency>& low = found.low_concurrency) {
    add(AdviceKind::kLowKernelConcurrency, low->cause.pair.b,
        fmt::format(
            "Kernels use several streams, yet run together for {:.0f}% of their time, because {}",
            100 * low->concurrency, CauseText(pass, low->cause)));
  }
  for (const IdleGap& gap : found.idle_gaps)
    add(AdviceKind::kIdleGap, gap.next, IdleGapText(pass, gap));
  return advice;
}

std::vector<Advice> ExplainInefficiencies(const Pass& pass, const Inefficiencies& found) {
  std::vector<Advice> advice;
  for (auto& placed : PlacedAdvice(pass, found)) advice.push_back(std::move(placed.first));
  return advice;
}

}  // namespace gpuexpect::detail
