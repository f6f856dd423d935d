#include "report/text/kernel_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>

#include "analysis/blame.h"
#include "report/html/source_files.h"
#include "report/markup.h"
#include "report/text/phrases.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

std::vector<std::string> StallsCausedBy(std::optional<KernelFigure> figure) {
  if (figure == KernelFigure::kBankConflicts) return {"mio_throttle", "short_scoreboard"};
  if (figure == KernelFigure::kLocalBytes || figure == KernelFigure::kSectorsPerRequest ||
      figure == KernelFigure::kDramBytes || figure == KernelFigure::kL2Bytes) {
    return {"lg_throttle", "long_scoreboard"};
  }
  return {};
}

std::string SpotLine(const Spot& spot, std::uint64_t all_samples, SourceFiles& sources) {
  const std::string place =
      spot.file.empty() ? fmt::format("in {}, which has no lines", StableName(spot.function))
                        : "at " + FileAndLine({spot.file, spot.line, "", "", 0});
  const std::string statement = sources.Statement(spot.file, spot.line);
  return fmt::format("\n    {} of the samples {}: {}{}{}", Percent(spot.samples, all_samples),
                     OneLine(place), StallsPhrase(spot), statement.empty() ? "" : "\n        ",
                     OneLine(statement));
}

}  // namespace

std::string ResourcesPhrase(const Op& op) {
  std::vector<std::string> parts;
  const auto add_memory = [&](KernelFigure figure, const char* kind) {
    const std::optional<double> bytes = ResourceOf(op, figure);
    if (!bytes) return;
    parts.push_back(fmt::format(
        "{} {} memory", *bytes > 0 ? FormatBytes(static_cast<std::uint64_t>(*bytes)) + " of" : "no",
        kind));
  };
  if (op.resources.registers_per_thread > 0)
    parts.push_back(Counted(op.resources.registers_per_thread, "register"));
  add_memory(KernelFigure::kLocalBytes, "local");
  add_memory(KernelFigure::kSharedBytes, "shared");
  if (op.resources.theoretical_occupancy > 0) {
    parts.push_back(fmt::format("occupancy {:.3g}", op.resources.theoretical_occupancy));
    if (op.occupancy_limit != OccupancyLimit::kNone)
      parts.back() += fmt::format(" (limited by {})", Word(op.occupancy_limit));
  }
  if (!op.compiler.str().empty()) parts.push_back("compiler " + OneLine(op.compiler.str()));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string CountersPhrase(const std::vector<LaunchCounters>& runs) {
  const auto value = [&](KernelFigure figure) { return CounterOver(runs, figure).value; };
  const auto count = [&](KernelFigure figure) { return static_cast<std::uint64_t>(value(figure)); };
  std::vector<std::string> parts;
  const auto add = [&](KernelFigure figure, std::string text) {
    parts.push_back(HasCounter(runs, figure) ? std::move(text)
                                             : fmt::format("no {} on this GPU", Word(figure)));
  };
  add(KernelFigure::kInstructions, Counted(count(KernelFigure::kInstructions), "instruction"));
  add(KernelFigure::kDramBytes, FormatBytes(count(KernelFigure::kDramBytes)) + " of DRAM");
  add(KernelFigure::kL2Bytes, FormatBytes(count(KernelFigure::kL2Bytes)) + " of L2");
  add(KernelFigure::kSectorsPerRequest,
      fmt::format("{:.3g} sectors a request", value(KernelFigure::kSectorsPerRequest)));
  add(KernelFigure::kBankConflicts,
      fmt::format("{} ({} of shared memory's cycles)",
                  Counted(count(KernelFigure::kBankConflicts), "bank conflict"),
                  Percent(runs.front().bank_conflicts, runs.front().shared_wavefronts)));
  add(KernelFigure::kAchievedOccupancy,
      fmt::format("achieved occupancy {:.2f}", value(KernelFigure::kAchievedOccupancy)));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string_view CauseOf(KernelFigure figure) {
  constexpr std::array<std::string_view, WordsFor(KernelFigure{}).size()> kCauses{
      "More registers leave room for fewer warps. Keep fewer values alive at once, or cap them "
      "with __launch_bounds__.",
      "Local memory holds spilled registers, and arrays whose index is not known when compiling. "
      "`nvcc -Xptxas -v` tells which. For a spill, loosen __launch_bounds__ or -maxrregcount.",
      "More shared memory leaves room for fewer blocks, and for less L1 cache.",
      "Registers, shared memory and the block's size decide how many warps fit at once.",
      "The kernel does more work, or more of a warp's threads take different branches.",
      "The kernel moves more data, or finds less of it in the L2 cache.",
      "The kernel moves more data, spills, or finds less of it in the L1 cache.",
      "The loads are not coalesced: a warp that reads 32 adjacent words needs 4 sectors. Have "
      "neighbouring threads read neighbouring addresses.",
      "Threads of one warp use different words in one bank of shared memory. Pad or swizzle the "
      "rows of the array.",
      "Fewer warps are resident: the grid is small, or its blocks end at very different times."};
  return kCauses.at(static_cast<std::size_t>(figure));
}

std::string Percent(std::uint64_t part, std::uint64_t whole) {
  const double percent =
      100 * static_cast<double>(part) / std::max(1.0, static_cast<double>(whole));
  return fmt::format("{:.{}f}%", percent, percent > 0 && percent < 9.95 ? 1 : 0);
}

std::string_view StallMeaning(std::string_view stall) {
  static const std::map<std::string_view, std::string_view> kMeanings{
      {"barrier", "at a barrier"},
      {"branch_resolving", "resolving a branch"},
      {"dispatch_stall", "waiting for dispatch"},
      {"drain", "finishing stores at exit"},
      {"imc_miss", "waiting for constant memory"},
      {"lg_throttle", "queueing for global or local memory"},
      {"long_scoreboard", "waiting for global or local memory"},
      {"math_pipe_throttle", "queueing for an arithmetic unit"},
      {"membar", "at a memory fence"},
      {"mio_throttle", "queueing for shared memory or a special function"},
      {"no_instructions", "fetching instructions"},
      {"not_selected", "ready, behind other warps"},
      {"selected", "issuing"},
      {"short_scoreboard", "waiting for shared memory or a special function"},
      {"sleeping", "asleep"},
      {"tex_throttle", "queueing for the texture unit"},
      {"wait", "waiting for an earlier instruction"}};
  const auto found = kMeanings.find(stall);
  return found != kMeanings.end() ? found->second : stall;
}

std::string StallsPhrase(const Spot& spot) {
  std::multimap<std::uint64_t, std::string_view, std::greater<>> most_first;
  for (const auto& [stall, count] : spot.stalls) most_first.emplace(count, stall);
  std::vector<std::string> parts;
  for (const auto& [count, stall] : most_first) {
    if (parts.size() == 2 || (!parts.empty() && count * 10 < spot.samples)) break;
    parts.push_back(Percent(count, spot.samples) + " " + OneLine(StallMeaning(stall)));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string HotLines(const Pass& pass, const std::vector<Index>& ops,
                     std::optional<KernelFigure> figure) {
  constexpr std::size_t kMostLinesShown = 3;
  Hotspots found = FindHotspots(pass, KernelNames(pass, ops));
  const std::vector<std::string> stalls = StallsCausedBy(figure);
  const auto weight = [&](const Spot& spot) {
    std::uint64_t count = stalls.empty() ? spot.samples : 0;
    for (const std::string& stall : stalls)
      count += spot.stalls.count(stall) != 0 ? spot.stalls.at(stall) : 0;
    return count;
  };
  std::stable_sort(found.lines.begin(), found.lines.end(),
                   [&](const Spot& a, const Spot& b) { return weight(a) > weight(b); });
  std::string text;
  SourceFiles sources;
  for (std::size_t at = 0; at < std::min(kMostLinesShown, found.lines.size()); ++at) {
    if (weight(found.lines[at]) * 4 < weight(found.lines.front())) break;
    text += SpotLine(found.lines[at], found.whole.samples, sources);
  }
  return found.kernels_without_lines.empty() ? text
                                             : fmt::format("{}\n    {}.", text, kHowToGetLines);
}

}  // namespace gpuexpect::detail
