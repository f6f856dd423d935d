#include "trace/select.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <unordered_map>

#include "support/prefixes.h"
#include "support/spelling.h"
#include "trace/evidence.h"
#include "trace/nearest.h"
#include "trace/ranges.h"
#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kCollectivesGlob = "nccl*";

bool NameMatches(const SelectorSpec& selector, const std::string& name) {
  if (selector.exact_name) return name == *selector.exact_name;
  if (selector.are_collectives) return MatchesFunction(kCollectivesGlob, name);
  if (!selector.glob) return true;
  const bool picks_the_others = StartsWith(*selector.glob, "!");
  return MatchesFunction(selector.glob->substr(picks_the_others ? 1 : 0), name) != picks_the_others;
}

// Finds the first filter that leaves nothing.
std::string WhyNothingMatches(const Pass& pass, SelectorSpec selector) {
  if (selector.nth) {
    selector.nth.reset();
    if (const std::size_t count = Select(pass, selector).size(); count > 0) {
      return fmt::format("{} matches {}, and Nth counts from zero", Describe(selector), count);
    }
  }
  if (selector.stream_handle || selector.stream_name || !selector.ranges.empty()) {
    selector.stream_handle.reset();
    selector.stream_name.reset();
    selector.ranges.clear();
    if (const std::size_t count = Select(pass, selector).size(); count > 0) {
      return fmt::format("{} matches {}, but on other streams or in other ranges",
                         Describe(selector), count);
    }
  }
  if (selector.are_collectives)
    return "The recording has no kernel of NCCL, which needs none for a job of one rank";
  std::set<std::string> names;
  std::set<const std::string*> seen;
  for (const Op& op : pass.ops) {
    if (op.kind != selector.kind || !pass.InScope(op)) continue;
    if (op.kind != OperationKind::kKernel) {
      names.emplace(Word(op.direction));
    } else if (seen.insert(&op.name.str()).second) {
      names.insert(QualifiedName(op.name.str()));
    }
  }
  if (selector.kind == OperationKind::kKernel) {
    return Nearest(selector.glob.value_or(selector.exact_name.value_or("")), names, "kernels");
  }
  return Nearest("", names, selector.kind == OperationKind::kCopy ? "copies" : "such operations");
}

}  // namespace

bool IsCollective(const Op& op) {
  return op.kind == OperationKind::kKernel && MatchesFunction(kCollectivesGlob, op.name.str());
}

std::vector<bool> MatchingStreams(const Pass& pass, const SelectorSpec& selector) {
  if (selector.stream_name) RequireToAnswer(pass, Question::kRanges);
  if (selector.stream_handle) RequireToAnswer(pass, Question::kLegacyStream);
  std::vector<bool> matching;
  std::set<std::string> names;
  bool name_exists = !selector.stream_name;
  for (const Stream& stream : pass.streams) {
    if (!stream.name.empty()) names.insert(stream.name);
    const bool named = !selector.stream_name ||
                       (!stream.name.empty() && MatchesGlob(*selector.stream_name, stream.name));
    name_exists = name_exists || named;
    matching.push_back(named && selector.stream_handle.value_or(stream.handle) == stream.handle);
  }
  if (!name_exists) {
    throw CannotJudge(
        fmt::format("{} names no stream that the body used. {}", Describe(selector),
                    Nearest(selector.stream_name.value_or(""), names, "named streams")));
  }
  return matching;
}

std::vector<Index> Select(const Pass& pass, const SelectorSpec& selector) {
  const std::vector<bool> streams = MatchingStreams(pass, selector);
  const RangeFilter ranges(pass, selector.ranges);
  std::unordered_map<const std::string*, bool> name_matches;
  std::vector<Index> selected;
  for (Index at = 0; at < SizeOf(pass.ops); ++at) {
    const Op& op = pass.ops[at];
    if (selector.kind.value_or(op.kind) != op.kind || !streams[op.stream] ||
        selector.direction.value_or(op.direction) != op.direction) {
      continue;
    }
    const auto [match, added] = name_matches.try_emplace(&op.name.str());
    if (added) match->second = NameMatches(selector, op.name.str());
    if (match->second && ranges.Admits(pass.calls[op.call])) selected.push_back(at);
  }
  if (!selector.nth) return selected;
  if (*selector.nth >= selected.size()) return {};
  return {selected[*selector.nth]};
}

std::vector<Index> SelectSome(const Pass& pass, const SelectorSpec& selector) {
  std::vector<Index> selected = Select(pass, selector);
  if (selected.empty()) {
    throw CannotJudge(fmt::format("{} matches nothing. {}", Describe(selector),
                                  WhyNothingMatches(pass, selector)));
  }
  return selected;
}

std::vector<Index> SelectKernels(const Pass& pass, const SelectorSpec& selector) {
  std::vector<Index> selected = SelectSome(pass, selector);
  const auto other = [&](Index op) { return pass.ops[op].kind != OperationKind::kKernel; };
  selected.erase(std::remove_if(selected.begin(), selected.end(), other), selected.end());
  if (selected.empty()) throw CannotJudge(Describe(selector) + " matches no kernel");
  return selected;
}

void RequireDisjoint(const std::vector<Index>& a, const SelectorSpec& a_selector,
                     const std::vector<Index>& b, const SelectorSpec& b_selector) {
  std::vector<Index> shared;
  std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(shared));
  if (shared.empty()) return;
  throw CannotJudge(
      fmt::format("{} and {} share {} of their operations. Narrow one of them, or use {} for the "
                  "overlap of a selection with itself",
                  Describe(a_selector), Describe(b_selector), shared.size(),
                  Spelt("Concurrency", "assert_concurrency")));
}

std::string Describe(const SelectorSpec& selector) {
  std::string argument;
  if (selector.exact_name) argument = "&" + StableName(*selector.exact_name);
  if (selector.glob) argument = '"' + *selector.glob + '"';
  if (selector.direction) argument = Word(*selector.direction);
  if (selector.direction && SpellsForPython()) argument = '"' + argument + '"';
  const std::array factories{Spelt("Kernels", "kernels"), Spelt("Copies", "copies"),
                             Spelt("Memsets", "memsets")};
  std::string text =
      fmt::format("{}({})",
                  selector.kind ? factories.at(static_cast<std::size_t>(*selector.kind))
                                : Spelt("Operations", "operations"),
                  argument);
  if (selector.are_collectives) text = Spelt("Collectives()", "collectives()");
  const std::string on = Spelt(".On", ".on");
  if (selector.stream_handle == kLegacyStreamHandle) {
    text += on + "(cudaStreamLegacy)";
  } else if (selector.stream_handle == kPerThreadStreamHandle) {
    text += on + "(cudaStreamPerThread)";
  } else if (selector.stream_handle) {
    text += fmt::format("{}({:#x})", on, *selector.stream_handle);
  }
  if (selector.stream_name) text += fmt::format("{}(\"{}\")", on, *selector.stream_name);
  text += Describe(selector.ranges);
  if (selector.nth) text += fmt::format(".{}({})", Spelt("Nth", "nth"), *selector.nth);
  return text;
}

SelectorSpec ParseSelector(std::string_view text) {
  const std::size_t colon = text.find(':');
  const bool plain = colon == std::string_view::npos;
  const std::string_view kind = text.substr(0, colon);
  const std::string_view argument = plain ? "" : text.substr(colon + 1);
  SelectorSpec selector;
  if (kind == "kernels" && (plain || !argument.empty())) {
    selector.kind = OperationKind::kKernel;
    if (!plain) selector.glob = argument;
  } else if (text == "collectives") {
    selector.kind = OperationKind::kKernel;
    selector.are_collectives = true;
  } else if (kind == "copies" && (plain || FromWord<Direction>(argument))) {
    selector.kind = OperationKind::kCopy;
    selector.direction = FromWord<Direction>(argument);
  } else if (text == "memsets") {
    selector.kind = OperationKind::kMemset;
  } else {
    throw Error(fmt::format(
        "\"{}\" is not a selector. Use kernels, kernels:GLOB, kernels:!GLOB, collectives, copies, "
        "copies:h2d, copies:d2h, copies:d2d or memsets. `gpuexpect --help` lists those of calls, "
        "for --max",
        text));
  }
  return selector;
}

}  // namespace gpuexpect::detail
