#include <gpuexpect/matchers.h>

#include <algorithm>

#include "api/recording_access.h"
#include "gtest/expectation.h"
#include "report/kernel_text.h"
#include "report/phrases.h"
#include "trace/select.h"

namespace gpuexpect {
namespace detail {
namespace {

using ::testing::Matcher;

// Returns `query(pass, kernels)`.
template <typename Query>
auto AskKernels(const Recording& run, const Selector& selector, CallSite site, const Query& query) {
  return Ask(run, site, [&](const Trace& trace) {
    const Pass& pass = HeldPass(trace, Question::kOperations);
    return query(pass, SelectKernels(pass, SpecOf(selector)));
  });
}

// Advice helps only if the bound asks for a better value than the kernel has.
template <typename Value>
std::string Remedy(KernelFigure figure, const Matcher<Value>& bound, const Pass& pass,
                   const std::vector<Index>& ops) {
  if (!bound.Matches(IsRatio(figure) ? 1 : 0)) return "";
  return Text("\n    ", CauseOf(figure), HotLines(pass, ops, figure));
}

// `noun` has no article. `read` gives nothing where the trace does not say.
template <typename Value, typename Read>
RecordingMatcher EveryLaunch(const std::string& noun, std::optional<KernelFigure> figure,
                             const Read& read, const Selector& selector,
                             const Matcher<Value>& bound, CallSite site) {
  const auto judge = [=](const Pass& pass, const std::vector<Index>& ops) {
    std::vector<std::pair<Index, Value>> outside;
    for (const Index op : ops) {
      const std::optional<double> value = read(pass.ops[op]);
      if (!value)
        throw CannotJudge(
            Text("the recording does not have the ", noun, " of ", OpPhrase(pass, op)));
      if (!bound.Matches(static_cast<Value>(*value)))
        outside.emplace_back(op, static_cast<Value>(*value));
    }
    if (outside.empty()) return Verdict{true, "in which every such launch does"};
    const auto& [index, value] = outside.front();
    const Op& op = pass.ops[index];
    return Verdict{
        false, Text("in which ", outside.size(), " of ", Counted(ops.size(), "launch", "launches"),
                    " break", outside.size() == 1 ? "s" : "", " that:\n    ", OpPhrase(pass, index),
                    " has a ", noun, " of ", value, "\n    ", ShapeName(op.shape), " ",
                    ResourcesPhrase(op), figure ? Remedy(*figure, bound, pass, {index}) : "")};
  };
  const auto describe = [&](const char* which, bool negation) {
    return Text(which, " launch of ", selector, " has a ", noun, " that ",
                ::testing::DescribeMatcher<Value>(bound, negation));
  };
  return Expectation<>(
      describe("every", false), describe("some", true), site,
      [=](const Recording& run) { return AskKernels(run, selector, site, judge); });
}

template <typename Value>
RecordingMatcher Resource(const std::string& noun, KernelFigure figure, const Selector& selector,
                          const Matcher<Value>& bound, CallSite site) {
  return EveryLaunch(
      noun, figure, [figure](const Op& op) { return ResourceOf(op, figure); }, selector, bound,
      site);
}

RecordingMatcher Size(const std::string& noun, std::array<std::uint32_t, 3> LaunchShape::* axes,
                      const Selector& selector, const Matcher<std::size_t>& bound, CallSite site) {
  const auto read = [axes](const Op& op) {
    const std::uint64_t size = Volume(op.shape.*axes);
    return size > 0 ? std::optional(static_cast<double>(size)) : std::nullopt;
  };
  return EveryLaunch(noun, std::nullopt, read, selector, bound, site);
}

template <typename Value>
RecordingMatcher Counter(const std::string& noun, KernelFigure figure,
                         Value experimental::Counters::* member, const Selector& selector,
                         const Matcher<Value>& bound, CallSite site) {
  const auto explain = [=](const Pass& pass, const std::vector<Index>& ops) {
    return Text("\n    ", OpPhrase(pass, ops.front()),
                ops.size() > 1 ? Text(", and ", ops.size() - 1, " more") : "", "\n    ",
                CountersPhrase(RequireCounters(pass, ops)), Remedy(figure, bound, pass, ops));
  };
  return Bounded(
      Text(noun, " of ", selector), bound, site,
      [=](const Recording& run) {
        LeaveTestUnlessProfiled(experimental::WhyNoProfiling(run), site);
        const experimental::Counters counters = experimental::CountersOf(run, selector, site);
        if (std::count(counters.missing.begin(), counters.missing.end(), Word(figure)) != 0)
          RethrowAt(site, CannotJudge(Text("this GPU has no counter for the ", noun)));
        return counters.*member;
      },
      [=](const Recording& run) { return AskKernels(run, selector, site, explain); });
}

double HottestShare(const Pass& pass, const std::vector<Index>& ops) {
  const Hotspots found = RequireHotspots(pass, ops);
  if (!found.kernels_without_lines.empty())
    throw CannotJudge(Text(ShortKernelName(*found.kernels_without_lines.begin()),
                           " has no line tables. ", kHowToGetLines));
  return static_cast<double>(found.lines.front().samples) /
         static_cast<double>(found.whole.samples);
}

}  // namespace
}  // namespace detail

using detail::CallSite;
using detail::KernelFigure;
using ::testing::Matcher;

RecordingMatcher Registers(const Selector& selector, const Matcher<std::size_t>& per_thread,
                           CallSite site) {
  return detail::Resource("register count", KernelFigure::kRegisters, selector, per_thread, site);
}

RecordingMatcher LocalMemory(const Selector& selector, const Matcher<std::size_t>& bytes_per_thread,
                             CallSite site) {
  return detail::Resource("local memory size", KernelFigure::kLocalBytes, selector,
                          bytes_per_thread, site);
}

RecordingMatcher SharedMemory(const Selector& selector, const Matcher<std::size_t>& bytes_per_block,
                              CallSite site) {
  return detail::Resource("shared memory size", KernelFigure::kSharedBytes, selector,
                          bytes_per_block, site);
}

RecordingMatcher GridSize(const Selector& selector, const Matcher<std::size_t>& blocks,
                          CallSite site) {
  return detail::Size("grid size", &LaunchShape::grid, selector, blocks, site);
}

RecordingMatcher BlockSize(const Selector& selector, const Matcher<std::size_t>& threads,
                           CallSite site) {
  return detail::Size("block size", &LaunchShape::block, selector, threads, site);
}

RecordingMatcher TheoreticalOccupancy(const Selector& selector, const Matcher<double>& share,
                                      CallSite site) {
  return detail::Resource("theoretical occupancy", KernelFigure::kTheoreticalOccupancy, selector,
                          share, site);
}

namespace experimental {

RecordingMatcher Instructions(const Selector& selector, const Matcher<std::uint64_t>& count,
                              CallSite site) {
  return detail::Counter("instruction count", KernelFigure::kInstructions, &Counters::instructions,
                         selector, count, site);
}

RecordingMatcher DramBytes(const Selector& selector, const Matcher<std::uint64_t>& bytes,
                           CallSite site) {
  return detail::Counter("DRAM byte count", KernelFigure::kDramBytes, &Counters::dram_bytes,
                         selector, bytes, site);
}

RecordingMatcher L2Bytes(const Selector& selector, const Matcher<std::uint64_t>& bytes,
                         CallSite site) {
  return detail::Counter("L2 byte count", KernelFigure::kL2Bytes, &Counters::l2_bytes, selector,
                         bytes, site);
}

RecordingMatcher SectorsPerRequest(const Selector& selector, const Matcher<double>& sectors,
                                   CallSite site) {
  return detail::Counter("sectors-per-request ratio", KernelFigure::kSectorsPerRequest,
                         &Counters::sectors_per_request, selector, sectors, site);
}

RecordingMatcher BankConflicts(const Selector& selector, const Matcher<std::uint64_t>& count,
                               CallSite site) {
  return detail::Counter("bank conflict count", KernelFigure::kBankConflicts,
                         &Counters::bank_conflicts, selector, count, site);
}

RecordingMatcher AchievedOccupancy(const Selector& selector, const Matcher<double>& share,
                                   CallSite site) {
  return detail::Counter("achieved occupancy", KernelFigure::kAchievedOccupancy,
                         &Counters::achieved_occupancy, selector, share, site);
}

RecordingMatcher HottestLine(const Selector& selector, const Matcher<double>& share,
                             CallSite site) {
  return detail::Bounded(
      detail::Text("hottest line's share of ", selector), share, site,
      [=](const Recording& run) {
        LeaveTestUnlessProfiled(WhyNoProfiling(run), site);
        return detail::AskKernels(run, selector, site, &detail::HottestShare);
      },
      [=](const Recording& run) {
        return detail::AskKernels(
            run, selector, site,
            [](const detail::Pass& pass, const auto& ops) { return HotLines(pass, ops); });
      });
}

}  // namespace experimental
}  // namespace gpuexpect
