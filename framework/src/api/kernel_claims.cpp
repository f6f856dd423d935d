#include <algorithm>

#include "api/claims.h"
#include "api/recording_access.h"
#include "report/text/kernel_text.h"
#include "report/text/phrases.h"
#include "trace/select.h"

namespace gpuexpect::detail::claims {
namespace {

// Returns `query(pass, kernels)`.
template <typename Query>
auto AskKernels(const Recording& run, const Selector& selector, CallSite site, const Query& query) {
  return Ask(run, site, [&](const Trace& trace) {
    const Pass& pass = HeldPass(trace, Question::kOperations, OperationKind::kKernel);
    return query(pass, SelectKernels(pass, SpecOf(selector)));
  });
}

// Advice helps only if the limit asks for a better value than the kernel has.
template <typename Value>
std::string Remedy(KernelFigure figure, const Limit<Value>& limit, const Pass& pass,
                   const std::vector<Index>& ops) {
  if (!limit.admits(IsRatio(figure) ? 1 : 0)) return "";
  return Text("\n    ", CauseOf(figure), HotLines(pass, ops, figure));
}

// `noun` has no article. `read` gives nothing where the trace does not say.
template <typename Value, typename Read>
Claim EveryLaunch(const std::string& noun, std::optional<KernelFigure> figure, const Read& read,
                  const Selector& selector, const Limit<Value>& limit, CallSite site) {
  const auto judge = [=](const Pass& pass, const std::vector<Index>& ops) {
    std::vector<std::pair<Index, Value>> outside;
    for (const Index op : ops) {
      const std::optional<double> value = read(pass.ops[op]);
      if (!value)
        throw CannotJudge(
            Text("the recording does not have the ", noun, " of ", OpPhrase(pass, op)));
      if (!limit.admits(static_cast<Value>(*value)))
        outside.emplace_back(op, static_cast<Value>(*value));
    }
    if (outside.empty()) return Verdict{true, "in which every such launch does"};
    const auto& [index, value] = outside.front();
    const Op& op = pass.ops[index];
    return Verdict{
        false, Text("in which ", outside.size(), " of ", Counted(ops.size(), "launch", "launches"),
                    " break", outside.size() == 1 ? "s" : "", " that:\n    ", OpPhrase(pass, index),
                    " has a ", noun, " of ", value, "\n    ", ShapeName(op.shape), " ",
                    ResourcesPhrase(op), figure ? Remedy(*figure, limit, pass, {index}) : "")};
  };
  const std::string subject = Text(" launch of ", selector, " has a ", noun, " that ");
  return {"every" + subject + limit.text, "some" + subject + limit.negation,
          [=](const Recording& run) { return Judgement{AskKernels(run, selector, site, judge)}; }};
}

Claim Profiled(Claim claim) {
  claim.needs_profiling = true;
  return claim;
}

template <typename Value>
Claim Resource(const std::string& noun, KernelFigure figure, const Selector& selector,
               const Limit<Value>& limit, CallSite site) {
  return EveryLaunch(
      noun, figure, [figure](const Op& op) { return ResourceOf(op, figure); }, selector, limit,
      site);
}

Claim Size(const std::string& noun, std::array<std::uint32_t, 3> LaunchShape::* axes,
           const Selector& selector, const Number& limit, CallSite site) {
  const auto read = [axes](const Op& op) {
    const std::uint64_t size = Volume(op.shape.*axes);
    return size > 0 ? std::optional(static_cast<double>(size)) : std::nullopt;
  };
  return EveryLaunch(noun, std::nullopt, read, selector, limit, site);
}

template <typename Value>
Claim Counter(const std::string& noun, KernelFigure figure, Value experimental::Counters::* member,
              const Selector& selector, const Limit<Value>& limit, CallSite site) {
  const auto explain = [=](const Pass& pass, const std::vector<Index>& ops) {
    return Text("\n    ", OpPhrase(pass, ops.front()),
                ops.size() > 1 ? Text(", and ", ops.size() - 1, " more") : "", "\n    ",
                CountersPhrase(RequireCounters(pass, ops)), Remedy(figure, limit, pass, ops));
  };
  return Profiled(Bounded(
      Text(noun, " of ", selector), limit,
      [=](const Recording& run) {
        const experimental::Counters counters = experimental::CountersOf(run, selector, site);
        if (std::count(counters.missing.begin(), counters.missing.end(), Word(figure)) != 0)
          RethrowAt(site, CannotJudge(Text("this GPU has no counter for the ", noun)));
        return counters.*member;
      },
      [=](const Recording& run) { return AskKernels(run, selector, site, explain); }));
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

Claim Registers(const Selector& selector, const Number& per_thread, CallSite site) {
  return Resource("register count", KernelFigure::kRegisters, selector, per_thread, site);
}

Claim LocalMemory(const Selector& selector, const Number& bytes_per_thread, CallSite site) {
  return Resource("local memory size", KernelFigure::kLocalBytes, selector, bytes_per_thread, site);
}

Claim SharedMemory(const Selector& selector, const Number& bytes_per_block, CallSite site) {
  return Resource("shared memory size", KernelFigure::kSharedBytes, selector, bytes_per_block,
                  site);
}

Claim GridSize(const Selector& selector, const Number& blocks, CallSite site) {
  return Size("grid size", &LaunchShape::grid, selector, blocks, site);
}

Claim BlockSize(const Selector& selector, const Number& threads, CallSite site) {
  return Size("block size", &LaunchShape::block, selector, threads, site);
}

Claim TheoreticalOccupancy(const Selector& selector, const Ratio& share, CallSite site) {
  return Resource("theoretical occupancy", KernelFigure::kTheoreticalOccupancy, selector, share,
                  site);
}

Claim Instructions(const Selector& selector, const Number& count, CallSite site) {
  return Counter("instruction count", KernelFigure::kInstructions,
                 &experimental::Counters::instructions, selector, count, site);
}

Claim DramBytes(const Selector& selector, const Number& bytes, CallSite site) {
  return Counter("DRAM byte count", KernelFigure::kDramBytes, &experimental::Counters::dram_bytes,
                 selector, bytes, site);
}

Claim L2Bytes(const Selector& selector, const Number& bytes, CallSite site) {
  return Counter("L2 byte count", KernelFigure::kL2Bytes, &experimental::Counters::l2_bytes,
                 selector, bytes, site);
}

Claim SectorsPerRequest(const Selector& selector, const Ratio& sectors, CallSite site) {
  return Counter("sectors-per-request ratio", KernelFigure::kSectorsPerRequest,
                 &experimental::Counters::sectors_per_request, selector, sectors, site);
}

Claim BankConflicts(const Selector& selector, const Number& count, CallSite site) {
  return Counter("bank conflict count", KernelFigure::kBankConflicts,
                 &experimental::Counters::bank_conflicts, selector, count, site);
}

Claim AchievedOccupancy(const Selector& selector, const Ratio& share, CallSite site) {
  return Counter("achieved occupancy", KernelFigure::kAchievedOccupancy,
                 &experimental::Counters::achieved_occupancy, selector, share, site);
}

Claim HottestLine(const Selector& selector, const Ratio& share, CallSite site) {
  return Profiled(Bounded(
      Text("hottest line's share of ", selector), share,
      [=](const Recording& run) { return AskKernels(run, selector, site, &HottestShare); },
      [=](const Recording& run) {
        return AskKernels(run, selector, site,
                          [](const Pass& pass, const auto& ops) { return HotLines(pass, ops); });
      }));
}

}  // namespace gpuexpect::detail::claims
