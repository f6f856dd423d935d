#include "report/kernel_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/blame.h"
#include "report/html/source_files.h"
#include "report/markup.h"
#include "report/text/kernel_text.h"
#include "report/text/phrases.h"
#include "trace/evidence.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

ProfileRow RowFor(const Spot& spot, const Spot& whole, std::string text) {
  const double share = static_cast<double>(spot.samples) / static_cast<double>(whole.samples);
  // The reasons of a few samples are noise.
  return {spot.line, std::move(text), share, Percent(spot.samples, whole.samples),
          share >= 0.05 ? StallsPhrase(spot) : ""};
}

// The sampled lines of one file, each between its neighbours.
ProfileTable Annotated(const std::string& file, const Hotspots& found, SourceFiles& sources) {
  std::map<int, ProfileRow> rows;
  for (const Spot& spot : found.lines) {
    if (spot.file != file) continue;
    rows[spot.line] = RowFor(spot, found.whole, sources.Line(file, spot.line).value_or(""));
    if (!sources.Line(file, spot.line)) continue;
    for (const int line : {spot.line - 1, spot.line + 1}) {
      if (const auto text = sources.Line(file, line))
        rows.try_emplace(line, ProfileRow{line, *text, 0, "", ""});
    }
  }
  ProfileTable table{sources.Line(file, 1) ? file : file + " (not found from this folder)", {}};
  for (auto& entry : rows) table.rows.push_back(std::move(entry.second));
  return table;
}

void AddProfile(Hotspots found, SourceFiles& sources, KernelView& view) {
  view.samples = found.whole.samples;
  if (view.samples == 0) return;
  view.facts.emplace_back("Samples",
                          fmt::format("{}: {}", view.samples, StallsPhrase(found.whole)));
  if (!found.kernels_without_lines.empty()) view.facts.emplace_back("No lines", kHowToGetLines);
  ProfileTable& functions = view.tables.emplace_back(ProfileTable{"Functions", {}});
  for (const Spot& spot : found.functions)
    functions.rows.push_back(RowFor(spot, found.whole, ShortKernelName(spot.function)));
  constexpr std::uint64_t kSmallestShare = 1000;  // One sample in so many.
  while (!found.lines.empty() && found.lines.back().samples * kSmallestShare < view.samples)
    found.lines.pop_back();
  std::set<std::string> files{""};
  for (const Spot& spot : found.lines) {
    if (files.insert(spot.file).second) view.tables.push_back(Annotated(spot.file, found, sources));
  }
}

void AddLaunches(const Pass& pass, const std::vector<Index>& ops, KernelView& view) {
  constexpr std::size_t kMostShown = 4;
  std::map<std::pair<std::string, std::uint32_t>, std::vector<Index>> alike;
  for (const Index op : ops)
    alike[{ShapeName(pass.ops[op].shape), pass.ops[op].resources.dynamic_shared_bytes}].push_back(
        op);
  std::size_t shown = 0;
  for (const auto& [key, launches] : alike) {
    if (shown++ == kMostShown) {
      view.facts.emplace_back("", "and " + Counted(alike.size() - kMostShown, "more shape"));
      break;
    }
    const Op& op = pass.ops[launches.front()];
    view.facts.emplace_back("Launched", fmt::format("{} as {}{}", Times(launches.size()), key.first,
                                                    PlacePhrase(OriginOf(pass, op))));
    if (op.resources.registers_per_thread > 0)
      view.facts.emplace_back("Resources", ResourcesPhrase(op));
  }
  if (!pass.counted) return;
  const std::vector<LaunchCounters> runs = CountersByRun(pass, ops);
  view.facts.emplace_back("Counters", runs.empty() ? "none" : CountersPhrase(runs));
}

std::string TableText(const ProfileTable& table) {
  std::string text = "  " + OneLine(table.title) + "\n";
  int previous = 0;
  for (const ProfileRow& row : table.rows) {
    if (previous != 0 && row.line - 1 != previous) text += fmt::format("{:>16}\n", "...");
    previous = row.line;
    text += fmt::format("  {:>7} {:>6}  {}\n", row.percent,
                        row.line > 0 ? std::to_string(row.line) : "", OneLine(row.text));
    if (!row.stalls.empty()) text += fmt::format("{:>16}  {}\n", "^", row.stalls);
  }
  return text;
}

}  // namespace

KernelViews ViewKernels(const Pass& pass, const std::vector<Index>& ops) {
  KernelViews views;
  for (const Evidence kind : {Evidence::kProfiling, Evidence::kCounters, Evidence::kSamples}) {
    if (const Gap* gap = FindGap(pass, kind))
      views.caveats.push_back("Counters or samples are missing: " + gap->reason);
  }
  std::map<std::string_view, std::vector<Index>> launches;
  for (const Index op : ops) launches[pass.ops[op].name.str()].push_back(op);
  std::map<std::string_view, std::size_t> all_launches;
  std::size_t kernel_count = 0;
  for (const Op& op : pass.ops) {
    ++all_launches[op.name.str()];
    kernel_count += op.kind == OperationKind::kKernel ? 1 : 0;
  }
  // A function that is linked on the device has samples of its own, and belongs to no one kernel.
  for (const SampleCount& sample : pass.samples) {
    if (ops.size() == kernel_count) launches.try_emplace(sample.kernel.str());
  }

  SourceFiles sources;
  std::multimap<std::pair<std::uint64_t, Nanos>, KernelView, std::greater<>> most_first;
  for (const auto& [name, its_ops] : launches) {
    KernelView view;
    view.name = ShortKernelName(std::string(name));
    if (!its_ops.empty()) AddLaunches(pass, its_ops, view);
    AddProfile(FindHotspots(pass, {std::string(name)}), sources, view);
    if (view.samples > 0 && its_ops.size() < all_launches[name])
      view.facts.emplace_back(
          "", fmt::format("The samples are of all its {} launches", all_launches[name]));
    Nanos time = 0;
    for (const Index op : its_ops) time += pass.ops[op].end - pass.ops[op].start;
    const std::pair rank(view.samples, time);
    most_first.emplace(rank, std::move(view));
  }
  for (auto& entry : most_first) views.kernels.push_back(std::move(entry.second));
  return views;
}

std::string KernelsText(const KernelViews& views) {
  std::string text;
  for (const std::string& caveat : views.caveats) text += OneLine(caveat) + "\n";
  for (const KernelView& kernel : views.kernels) {
    text += (text.empty() ? "" : "\n") + kernel.name + "\n";
    for (const auto& [name, value] : kernel.facts)
      text += fmt::format("  {:<10} {}\n", name, value);
    for (const ProfileTable& table : kernel.tables) text += TableText(table);
  }
  return text;
}

}  // namespace gpuexpect::detail
