#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "analysis/blame.h"
#include "findings/known_file.h"
#include "findings/race_finding.h"
#include "report/markup.h"
#include "report/races.h"
#include "report/text/audit_text.h"
#include "report/text/order_text.h"
#include "report/text/phrases.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

// In the order of Unseen. Each follows "cannot judge: ".
constexpr std::array<const char*, WordsFor(Unseen{}).size()> kWhyUnseen{
    "",
    "the bytes of this tensor copy (TMA) from global memory are not known. That takes version 13.3 "
    "of the Sanitizer API, and a tiled tensor map with no interleaving or element strides",
    "the kernel has a tensor copy (TMA) to global memory, which the Sanitizer API cannot follow",
    "the memory belongs to a texture object, and it is not seen which kernels read through that",
    "the memory belongs to a surface object, and it is not seen which kernels use that",
    "the memory is a __constant__ variable, and it is not seen which of its module's kernels read "
    "it",
    "the copy uses a CUDA array, whose layout is not known",
    "the kernel can launch kernels or graphs from the device, which are not followed",
    "the kernel allocates from the device's heap, whose blocks go from one kernel to another "
    "unseen",
    "the work could not be matched to a node of its graph, as in the body of a conditional node",
    "it is not seen which pinned or managed memory a host function touches",
    "the shape of this copy is not known",
    "the Sanitizer API did not patch the kernel",
    "gpuexpect's table on the GPU had no room for all that the kernel touched. The table takes at "
    "most 40% of the program's memory, a quarter of what is free, and 4 GiB. Use a smaller input",
    "the accesses are too scattered to be kept to the byte. Use a smaller input",
    "the kernel had not ended when the program did, or it failed",
    "it is not known how far the host's instruction reaches",
    "the host raced with this work so often that its later accesses to those bytes were not "
    "followed. One of them may be another race",
    "one thread touches this pinned or managed memory, or a page that it shares, and another "
    "enqueues the GPU work on it or waits for that. A lock or a queue between the two is not seen",
    "one thread of an OpenMP parallel region touches pinned or managed memory, and another "
    "enqueues GPU work on such memory or waits for that. A barrier between the two is not seen",
    "this CPU has no memory protection keys, so it is not seen which threads touch pinned and "
    "managed memory"};

std::string_view VerbOf(const Access& access) {
  constexpr std::array kVerbs{"reads", "writes", "atomically updates", "allocates", "frees"};
  if (access.unseen == Unseen::kNothing) return kVerbs.at(static_cast<std::size_t>(access.kind));
  return access.kind == AccessKind::kRead ? "may read" : "may write";
}

std::string AccessText(const Pass& pass, const Access& access) {
  const Call& call = pass.calls[access.call];
  std::string text =
      access.op != kNone ? OpPhrase(pass, access.op) : CallOnStreamPhrase(pass, call);
  text += fmt::format("{}\n          {} it", ChainPhrase(call), VerbOf(access));
  if (access.line > 0)
    text += " at " + OneLine(FileAndLine({access.file.str(), access.line, "", "", 0}));
  return text;
}

std::string MemoryText(const Pass& pass, const Race& race, ByteRange bytes) {
  const std::string size = FormatBytes(bytes.end - bytes.begin);
  if (race.block == kNone) return fmt::format("{} at address {:#x}", size, bytes.begin);
  const Block& block = pass.blocks[race.block];
  const std::string owner = block.call == kNone ? "of the variable " + OneLine(block.variable.str())
                                                : "from " + CallPhrase(pass.calls[block.call]);
  return fmt::format("{} at offset {} in the {} {}", size, bytes.begin - block.address,
                     FormatBytes(block.bytes), owner);
}

bool WasRecordedBefore(const Pass& pass, Index wait) {
  return std::any_of(pass.calls.begin(), pass.calls.begin() + wait, [&](const Call& call) {
    return call.action == Action::kRecordEvent && call.event == pass.calls[wait].event;
  });
}

std::string Remedy(const Pass& pass, const Access& first, const Access& second) {
  const Call& earlier = pass.calls[first.call];
  const Call& later = pass.calls[second.call];
  if (later.action == Action::kHostAccess) {
    return fmt::format(
        "The host does not wait for the first. Before the second, synchronize with {},\nor with an "
        "event that is recorded there after the first.",
        StreamPhrase(pass, earlier.stream));
  }
  // The program may have meant the second to come first.
  MissingLink link = FindMissingLink(pass, second.call, first.call);
  if (link.kind != MissingLink::Kind::kWaitBeforeRecord || WasRecordedBefore(pass, link.wait))
    link = FindMissingLink(pass, first.call, second.call);
  // In a loop, a wait always comes before the next round's record.
  if (link.kind == MissingLink::Kind::kWaitBeforeRecord && link.record > second.call &&
      WasRecordedBefore(pass, link.wait))
    link = {};
  std::string text = LinkText(pass, link, earlier.stream, later.stream);
  if (IsFromPython(earlier) || IsFromPython(later)) {
    text +=
        "\nIn PyTorch that is wait_stream. If the two use different tensors, the first one's was "
        "freed and\nits memory handed on: call record_stream on it.";
  }
  return text;
}

std::string WhyInDoubt(const OrderGraph& graph, const Race& race) {
  const Access& first = graph.pass().accesses[race.first];
  const Access& second = graph.pass().accesses[race.second];
  if (race.doubt == Doubt::kOrder)
    return WhyOrderIsUnknown(graph, NodeOfAccess(graph, first), NodeOfAccess(graph, second));
  const Access& unseen = graph.pass().accesses[UnseenAccessOf(graph.pass(), race)];
  return kWhyUnseen.at(static_cast<std::size_t>(unseen.unseen));
}

void AddAll(const OrderGraph& graph, const std::vector<Race>& races, std::string& text) {
  for (std::size_t at = 0; at < std::min(races.size(), kMostRacesShown); ++at) {
    text += RaceText(graph, races[at]) + "\n";
    if (races[at].doubt != Doubt::kNone) {
      text += fmt::format("  To accept that, add this to the file of --known:\n    {}\n",
                          OneLine(EntryText(EntryForDoubt(graph.pass(), races[at]))));
    }
    text += "\n";
  }
  if (races.size() > kMostRacesShown)
    text += fmt::format("... and {} more\n\n", races.size() - kMostRacesShown);
}

}  // namespace

std::string RaceText(const OrderGraph& graph, const Race& race) {
  const Pass& pass = graph.pass();
  const Access& first = pass.accesses[race.first];
  const Access& second = pass.accesses[race.second];
  const bool is_race = race.doubt == Doubt::kNone;
  std::string text = is_race ? "RACE" : "CANNOT JUDGE: " + WhyInDoubt(graph, race);
  if (race.bytes) text += (is_race ? " on " : "\n  memory: ") + MemoryText(pass, race, *race.bytes);
  text += fmt::format("\n  first:  {}\n  second: {}", AccessText(pass, first),
                      AccessText(pass, second));
  return is_race ? text + "\n" + Indented(Remedy(pass, first, second), "  ") : text;
}

std::string RacesHeadline(const RaceVerdict& verdict) {
  const Pass& pass = *verdict.pass;
  std::set<Index> streams;
  for (const Op& op : pass.ops) streams.insert(op.stream);
  const std::size_t unjudged = verdict.doubts.size() + verdict.gaps.size();
  std::string text = verdict.races.empty()
                         ? fmt::format("no {}race{}", verdict.known > 0 ? "new " : "",
                                       unjudged > 0 ? " found" : "")
                         : Counted(verdict.races.size(), "race");
  text += fmt::format(" in {} on {}", Counted(pass.ops.size(), "operation"),
                      Counted(streams.size(), "stream"));
  if (verdict.known > 0) text += fmt::format(", {} known", verdict.known);
  if (unjudged > 0)
    text += fmt::format(", and {} that cannot be judged", Counted(unjudged, "thing"));
  return text;
}

std::string AddedRacesText(const KnownChange& change, const std::string& known_file) {
  std::string text =
      fmt::format("gpuexpect: added {} to {}\n", Counted(change.added.size(), "entry", "entries"),
                  OneLine(known_file));
  for (const KnownFinding& entry : change.added) text += "  " + OneLine(EntryText(entry)) + "\n";
  const std::string rest = OtherChangesText(change);
  return rest.empty() ? text : text + rest.substr(1) + "\n";
}

std::string RacesText(const RaceVerdict& verdict) {
  std::string text;
  if (verdict.graph) {
    AddAll(*verdict.graph, verdict.races, text);
    AddAll(*verdict.graph, verdict.doubts, text);
  }
  for (const MoreSites& more : verdict.more_sites) text += MoreSitesText(more) + "\n\n";
  for (const std::string& gap : verdict.gaps) text += "CANNOT JUDGE: " + OneLine(gap) + "\n\n";
  return text + "gpuexpect races: " + RacesHeadline(verdict) + "\n";
}

}  // namespace gpuexpect::detail
