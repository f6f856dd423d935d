#include "report/baseline_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "report/phrases.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

// Thrust's kernel names run to thousands of characters; the baseline file has them whole.
std::string Clipped(const std::string& name) {
  constexpr std::size_t kKeptAtEachEnd = 70;
  if (name.size() <= 2 * kKeptAtEachEnd + 5) return name;
  return name.substr(0, kKeptAtEachEnd) + " ... " + name.substr(name.size() - kKeptAtEachEnd);
}

std::string OriginLines(const std::vector<const Call*>& origins) {
  constexpr std::size_t kMostShown = 4;
  std::vector<std::string> places;
  for (const Call* origin : origins) {
    const std::string place = PlacePhrase(*origin);
    if (!place.empty() && std::count(places.begin(), places.end(), place) == 0)
      places.push_back(place);
  }
  std::string text;
  for (std::size_t at = 0; at < std::min(kMostShown, places.size()); ++at) {
    text += "\n       " + places[at];
  }
  if (places.size() > kMostShown) {
    text += "\n        and " + Counted(places.size() - kMostShown, "more place");
  }
  return text;
}

std::string StructureLines(const std::vector<StructureChange>& changes) {
  std::string text;
  const StructureChange* previous = nullptr;
  for (const StructureChange& change : changes) {
    if (previous == nullptr || previous->key.first != change.key.first) {
      text += fmt::format("\n  {}", Word(change.key.first));
    }
    previous = &change;
    const bool more = change.now > change.baseline;
    text += fmt::format("\n    {} {}: {} -> {}{}", more ? '+' : '-', Clipped(change.key.second),
                        change.baseline, change.now, more ? OriginLines(change.origins) : "");
  }
  return text;
}

std::string FigureLines(const BaselineResult& result) {
  if (result.comparison.regressed.empty()) return "";
  std::string text = "\n  timing on " + result.model;
  for (const FigureChange& change : result.comparison.regressed) {
    text += fmt::format("\n    {}: {:.5g} -> {:.5g} (the limit is {:.5g})", Clipped(change.name),
                        change.baseline, change.now, change.limit);
  }
  return text;
}

std::string NextStep(const BaselineResult& result, std::string_view aim, std::string_view how) {
  std::string text = fmt::format("\nTo {}, {}", aim, how);
  if (result.candidate)
    text += fmt::format(", or copy the candidate\n  {}", result.candidate->string());
  if (!result.candidate_error.empty()) text += "\nNo candidate was left: " + result.candidate_error;
  return text;
}

}  // namespace

std::string BaselineText(const BaselineResult& result, const std::filesystem::path& file,
                         std::string_view how_to_update) {
  using Status = BaselineResult::Status;
  const Comparison& comparison = result.comparison;
  if (result.status == Status::kUpdated) {
    return fmt::format("updated the baseline {} for {}", file.string(), result.model);
  }
  if (result.status == Status::kMissing) {
    return "there is no baseline " + file.string() + NextStep(result, "create it", how_to_update);
  }
  if (result.status == Status::kDiffers) {
    return "the recording differs from the baseline " + file.string() +
           StructureLines(comparison.structure) + FigureLines(result) +
           NextStep(result, "accept the change", how_to_update);
  }
  std::string text = "the recording matches the baseline " + file.string();
  if (comparison.timing_unchecked) {
    text += fmt::format("\nTiming is unchecked: the baseline has no measurements for {}.",
                        result.model) +
            NextStep(result, "add them", how_to_update);
  } else if (comparison.improved) {
    text += "\nTiming has improved." + NextStep(result, "keep the gain", how_to_update);
  }
  return text;
}

}  // namespace gpuexpect::detail
