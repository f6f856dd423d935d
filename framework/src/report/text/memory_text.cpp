#include "report/text/memory_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/text/phrases.h"

namespace gpuexpect::detail {
namespace {

std::string ShareText(MemoryFigure figure, const MemoryAmount::Share& share) {
  const Call& call = *share.allocation;
  const std::string source = call.name.str().empty()
                                 ? "a __managed__ variable or the system's allocator"
                                 : CallPhrase(call) + ChainPhrase(call);
  const std::string amount = MemoryNumber(figure, share.amount);
  if (figure == MemoryFigure::kPoolGrowth) return fmt::format("{} for {}", amount, source);
  if (figure == MemoryFigure::kGpuPageFaults)
    return fmt::format("{} in memory from {}", Counted(share.amount, "page fault"), source);
  return fmt::format("{} from {}", amount, source);
}

std::string MemoryAdvice(MemoryFigure figure, const MemoryAmount& amount, bool steady) {
  if (amount.total == 0) return "";
  if (figure == MemoryFigure::kRetained) {
    return fmt::format("{} is never freed{}.", FormatBytes(amount.total),
                       steady ? ", in a run after the warm-up" : "");
  }
  if (figure == MemoryFigure::kPoolGrowth && steady) {
    return fmt::format(
        "The pool regrows in {}. Unless the body leaks, that is because a synchronise "
        "gives its memory back: raise its release threshold, cudaMemPoolAttrReleaseThreshold.",
        amount.often.runs == amount.often.of ? "every run" : "some runs");
  }
  if (figure == MemoryFigure::kGpuPageFaults)
    return "Prefetch it with cudaMemPrefetchAsync before the kernel that uses it.";
  return "";
}

}  // namespace

std::string HowOftenLine(const HowOften& often, const std::string& indent) {
  if (often.runs == often.of) return "";
  return fmt::format("\n{}That is in {} of {} runs.", indent, often.runs, often.of);
}

std::string MemoryNumber(MemoryFigure figure, std::uint64_t amount) {
  return figure == MemoryFigure::kGpuPageFaults ? std::to_string(amount) : FormatBytes(amount);
}

std::string MemoryLines(MemoryFigure figure, const MemoryAmount& amount, bool steady,
                        const std::string& indent) {
  constexpr std::size_t kMostBlocksShown = 4;
  std::string text;
  const auto add = [&](const std::string& line) { text += fmt::format("\n{}{}", indent, line); };
  for (std::size_t at = 0; at < std::min(kMostBlocksShown, amount.shares.size()); ++at)
    add(ShareText(figure, amount.shares[at]));
  if (amount.shares.size() > kMostBlocksShown)
    add("and " + Counted(amount.shares.size() - kMostBlocksShown, "more place"));
  if (const std::string advice = MemoryAdvice(figure, amount, steady); !advice.empty()) add(advice);
  return text + HowOftenLine(amount.often, indent);
}

}  // namespace gpuexpect::detail
