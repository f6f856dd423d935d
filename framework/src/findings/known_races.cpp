#include "findings/known_races.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <tuple>

#include "analysis/blame.h"
#include "support/json_file.h"
#include "support/output_file.h"
#include "trace/evidence.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kRacesFormat = "gpuexpect known races";
constexpr int kRacesVersion = 1;

// A lambda's number changes when another is written above it, so the function around it stands in.
std::string InFunction(const Call& call) {
  const SourceLocation* site = BlameFor(call).site;
  for (; site != nullptr && site != call.stack->data() + call.stack->size(); ++site) {
    const std::string name = WithoutEnclosingParameters(QualifiedName(site->function));
    if (!IsUsersCode(*site) || name.find("operator()") != std::string::npos) continue;
    return " in " + (name.empty() ? site->module : name);
  }
  return "";
}

std::string TextOf(const Pass& pass, const Access& access) {
  const Call& call = pass.calls[access.call];
  const bool is_kernel = access.op != kNone && pass.ops[access.op].kind == OperationKind::kKernel;
  if (!is_kernel) return call.name.str() + InFunction(call);
  return "kernel " + WithoutEnclosingParameters(QualifiedName(pass.ops[access.op].name.str())) +
         InFunction(call);
}

// In Python a pool makes the call, for whichever function first needs more.
std::string AllocationText(const Call& call) {
  return call.name.str() + (IsFromPython(call) ? "" : InFunction(call));
}

bool Covers(const KnownRace& entry, const KnownRace& race) {
  const auto matches = [&](const std::string& first, const std::string& second) {
    return MatchesGlob(entry.first, first) && MatchesGlob(entry.second, second);
  };
  return entry.unjudged == race.unjudged && MatchesGlob(entry.memory, race.memory) &&
         (matches(race.first, race.second) || matches(race.second, race.first));
}

bool IsKnown(const KnownRaces& known, const KnownRace& race) {
  return std::any_of(known.begin(), known.end(),
                     [&](const KnownRace& entry) { return Covers(entry, race); });
}

}  // namespace

KnownRace EntryFor(const Pass& pass, const Race& race) {
  const Access& first = pass.accesses[race.first];
  const Access& second = pass.accesses[race.second];
  // One such finding stands for all the work that is out of order with the unseen one.
  if (race.doubt == Doubt::kAccess)
    return {TextOf(pass, pass.accesses[UnseenAccessOf(pass, race)]), "*", "*", true};
  std::string memory = "other memory";
  if (race.block != kNone) {
    const Block& block = pass.blocks[race.block];
    memory = block.call == kNone ? "variable " + block.variable.str()
                                 : AllocationText(pass.calls[block.call]);
  }
  return {TextOf(pass, first), TextOf(pass, second), memory, race.doubt != Doubt::kNone};
}

std::string EntryText(const KnownRace& entry) {
  return fmt::format(R"({{"first": {}, "second": {}, "memory": {}, {}"reason": {}}})",
                     JsonText(entry.first), JsonText(entry.second), JsonText(entry.memory),
                     entry.unjudged ? R"("unjudged": true, )" : "", JsonText(entry.reason));
}

KnownRaces LoadKnownRaces(const std::filesystem::path& path) try {
  std::error_code reported_on_reading;
  if (!std::filesystem::exists(path, reported_on_reading) && !reported_on_reading) return {};
  InputFile input(path, kLargestBaseline);
  const JsonFile file(input, kRacesFormat, kRacesVersion);
  file.Root().AllowOnly({"format", "version", "races"});
  KnownRaces known;
  for (const Field& entry : file.Root()["races"].Items()) {
    entry.AllowOnly({"first", "second", "memory", "unjudged", "reason"});
    known.push_back({entry["first"].Text(), entry["second"].Text(), entry["memory"].Text(),
                     entry.Has("unjudged") && entry["unjudged"].Flag(),
                     entry.Has("reason") ? entry["reason"].Text() : ""});
  }
  return known;
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

std::size_t AddKnownRaces(const std::filesystem::path& path, const KnownRaces& found) {
  const ChangeLock lock(path);
  KnownRaces known = LoadKnownRaces(path);
  const std::size_t before = known.size();
  for (const KnownRace& race : found) {
    if (!IsKnown(known, race)) known.push_back(race);
  }
  if (known.size() == before && std::filesystem::exists(path)) return 0;
  // An entry is one line, in a fixed order, so that two branches' changes merge.
  std::stable_sort(known.begin(), known.end(), [](const KnownRace& a, const KnownRace& b) {
    return std::tie(a.first, a.second, a.memory) < std::tie(b.first, b.second, b.memory);
  });
  std::string entries;
  for (const KnownRace& entry : known)
    entries += (entries.empty() ? "\n    " : ",\n    ") + EntryText(entry);
  WriteWholeFile(
      path,
      fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": {},\n  \"races\": [{}\n  ]\n}}\n",
                  kRacesFormat, kRacesVersion, entries),
      &LoadKnownRaces);
  return known.size() - before;
}

RaceVerdict JudgeRaces(const Pass& pass, const KnownRaces& known,
                       const std::function<bool(const Race&)>& is_allowed) {
  RaceVerdict verdict;
  verdict.pass = &pass;
  const auto add_gap = [&](const std::string& reason) {
    if (std::count(verdict.gaps.begin(), verdict.gaps.end(), reason) == 0)
      verdict.gaps.push_back(reason);
  };
  for (const Gap& gap : pass.gaps) add_gap(gap.reason);
  // A call that is missing, or that is not understood, may be what orders two accesses.
  for (const Evidence kind : {Evidence::kRecords, Evidence::kOrder, Evidence::kAllOrder}) {
    if (const std::optional<std::string> reason = WhyMissing(pass, kind)) {
      add_gap(*reason);
      return verdict;
    }
  }
  for (const Evidence kind : {Evidence::kEnd, Evidence::kAllWork}) {
    if (const std::optional<std::string> reason = WhyMissing(pass, kind)) add_gap(*reason);
  }
  for (const Race& race : FindRaces(verdict.graph.emplace(pass))) {
    if (IsKnown(known, EntryFor(pass, race)) || (is_allowed && is_allowed(race))) {
      ++verdict.known;
    } else {
      (race.doubt == Doubt::kNone ? verdict.races : verdict.doubts).push_back(race);
    }
  }
  // That matters only once the race that caused it is accepted.
  const auto follows_a_race = [&](const Race& doubt) {
    return !verdict.races.empty() && pass.accesses[doubt.second].unseen == Unseen::kManyConflicts;
  };
  verdict.doubts.erase(std::remove_if(verdict.doubts.begin(), verdict.doubts.end(), follows_a_race),
                       verdict.doubts.end());
  return verdict;
}

KnownRaces EntriesFor(const RaceVerdict& verdict) {
  KnownRaces entries;
  for (const Race& race : verdict.races) entries.push_back(EntryFor(*verdict.pass, race));
  return entries;
}

}  // namespace gpuexpect::detail
