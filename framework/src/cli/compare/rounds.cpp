#include "cli/compare/rounds.h"

#include <gpuexpect/errors.h>

#include <algorithm>
#include <map>
#include <regex>
#include <utility>

#include "cli/compare/pair.h"
#include "report/markup.h"

namespace gpuexpect::detail {
namespace {

// From the fastest way to the most separate.
enum class Way : std::uint8_t {
  kShared,  // In turns, in processes that run other tests too.
  kAlone,   // In turns, in processes of its own.
  kApart,   // One whole process after the other.
};

struct Entry {
  std::string name;
  std::size_t place_in_new = 0;
  PairedTest paired;
  Way way = Way::kShared;
  bool open = true;
  std::optional<std::string> cause{};  // Why it cannot be judged.
  std::vector<std::string> notes{};
};

// A test that fails before a Record shows only as the lack of that recording.
std::optional<Trouble> TroubleIn(const PairOutcome& outcome) {
  if (outcome.trouble) return outcome.trouble;
  const auto& [before, after] = outcome.runs;
  if (before.failure &&
      before.recordings.size() < std::max<std::size_t>(1, after.recordings.size()))
    return Trouble{Trouble::Kind::kOther, "OLD failed before it had recorded: " + *before.failure};
  if (after.failure && after.recordings.size() < std::max<std::size_t>(1, before.recordings.size()))
    return Trouble{Trouble::Kind::kOther, "NEW failed before it had recorded: " + *after.failure};
  return std::nullopt;
}

// `apart` went well. Memory that is held only for a moment shows only in the words of the failure.
// A GPU in exclusive mode is "busy or unavailable" to a second process.
bool LackedRoom(const Trouble& in_turns, const PairOutcome& apart) {
  static const std::regex kWords(
      "out.of.memory|MemoryAllocation|bad_alloc|ALLOC_FAILED|unavailable", std::regex::icase);
  constexpr double kNearlyFull = 0.95;
  return apart.memory_share.before + apart.memory_share.after > kNearlyFull ||
         std::regex_search(in_turns.cause, kWords);
}

bool HasColdRecording(const PairOutcome& outcome) {
  const auto is_cold = [](const auto& trace) { return trace->cold; };
  const auto& [before, after] = outcome.runs;
  return std::any_of(before.recordings.begin(), before.recordings.end(), is_cold) ||
         std::any_of(after.recordings.begin(), after.recordings.end(), is_cold);
}

class Rounds {
 public:
  Rounds(std::string program, PairPlan plan, std::vector<Entry>& entries, Progress& progress)
      : program_(std::move(program)),
        plan_(std::move(plan)),
        entries_(entries),
        progress_(progress) {}

  void Run() {
    for (round_ = 1; OpenCount() > 0; ++round_) {
      plan_.number = round_ - 1;
      for (Entry& entry : entries_) {
        if (entry.open) due_.push_back(&entry);
      }
      while (!due_.empty()) RunNext();
    }
  }

 private:
  [[nodiscard]] std::size_t OpenCount() const {
    return static_cast<std::size_t>(
        std::count_if(entries_.begin(), entries_.end(), std::mem_fn(&Entry::open)));
  }

  // The first test that is due, and those that can follow it in both programs.
  [[nodiscard]] std::vector<Entry*> NextBatch() const {
    constexpr std::size_t kLongestFilter = 100'000;  // Linux takes no argument over 128 KiB.
    std::vector<Entry*> batch{due_.front()};
    std::size_t length = 0;
    for (Entry* entry : due_) {
      length += entry->name.size() + 1;
      if (batch.back()->way == Way::kShared && entry->way == Way::kShared &&
          entry->place_in_new > batch.back()->place_in_new && length < kLongestFilter)
        batch.push_back(entry);
    }
    return batch;
  }

  void RunNext() {
    const std::vector<Entry*> batch = NextBatch();
    Entry& first = *batch.front();
    if (first.way == Way::kApart) return Accept(first, RunApart(plan_, first.name));
    std::vector<std::string> names;
    names.reserve(batch.size());
    for (const Entry* entry : batch) names.push_back(entry->name);
    std::size_t done = 0;
    std::optional<Trouble> trouble;
    RunInTurns(plan_, names, [&](const PairOutcome& outcome) {
      Entry& entry = *batch[done++];
      trouble = TroubleIn(outcome);
      if (trouble) return;
      if (HasColdRecording(outcome)) entry.way = Way::kAlone;
      if (entry.way == Way::kShared || &entry == &first) Accept(entry, outcome);
    });
    if (trouble) LookInto(*batch[done - 1], *trouble, /*after_others=*/done > 1);
  }

  // Finds out whether the trouble came from the other side's memory, or from an earlier test.
  void LookInto(Entry& entry, const Trouble& trouble, bool after_others) {
    PairOutcome outcome;
    outcome.trouble = trouble;
    if (trouble.kind != Trouble::Kind::kHung) outcome = RunApart(plan_, entry.name);
    if (TroubleIn(outcome)) return Accept(entry, outcome);
    if (LackedRoom(trouble, outcome)) {
      entry.way = Way::kApart;
      entry.notes.emplace_back(
          "The two did not fit on the GPU together, so they took turns as whole processes.");
    } else if (after_others && trouble.kind == Trouble::Kind::kOther) {
      entry.way = Way::kAlone;
      entry.notes.push_back("It had processes of its own, because after other tests " +
                            trouble.cause);
    } else {
      outcome.trouble = trouble;
    }
    Accept(entry, outcome);
  }

  void Accept(Entry& entry, const PairOutcome& outcome) {
    due_.erase(std::find(due_.begin(), due_.end(), &entry));
    try {
      if (const std::optional<Trouble> trouble = TroubleIn(outcome)) throw Error(trouble->cause);
      entry.paired.Add(outcome.runs);
    } catch (const Error& error) {
      entry.cause = error.what();
    }
    entry.open = !entry.cause && entry.paired.NeedsMorePairs();
    if (!progress_.IsDue()) return;
    progress_.Show(fmt::format("{}: pair {}, {} of {} tests decided", OneLine(program_), round_,
                               entries_.size() - OpenCount(), entries_.size()));
  }

  std::string program_;
  PairPlan plan_;
  std::vector<Entry>& entries_;
  Progress& progress_;
  std::size_t round_ = 0;
  std::vector<Entry*> due_;  // In this round, in OLD's order.
};

void AddResult(const std::string& program, const Entry& entry, BuildChange& result) {
  TestChange test;
  if (entry.cause) {
    test.verdict = TestVerdict::kCannotJudge;
    test.cause = *entry.cause;
  } else {
    test = entry.paired.Judge();
  }
  test.program = program;
  test.name = entry.name;
  test.notes.insert(test.notes.end(), entry.notes.begin(), entry.notes.end());
  if (!entry.cause && test.records.empty()) {
    ++result.without_record;
  } else {
    result.tests.push_back(std::move(test));
  }
}

// Adds those that cannot be paired to the result, and returns the others.
std::vector<Entry> PairUp(const std::string& program, const BothSides<Listing>& listings,
                          BuildChange& result) {
  const auto& [before, after] = listings;
  const std::optional<std::string> why_no_turns =
      before.why_no_turns ? before.why_no_turns : after.why_no_turns;
  const auto add_unpaired = [&](const std::string& name, const char* side, const Listing& other) {
    const bool unknown = other.tests.empty() && other.why_no_turns;
    result.tests.push_back({program,
                            name,
                            unknown ? TestVerdict::kCannotJudge : TestVerdict::kMissing,
                            0,
                            {},
                            unknown ? *other.why_no_turns : fmt::format("only {} has it", side),
                            {}});
  };
  std::map<std::string, std::size_t> only_in_new;
  for (const std::string& name : after.tests) only_in_new.emplace(name, only_in_new.size());
  std::vector<Entry> entries;
  for (const std::string& name : before.tests) {
    if (const auto twin = only_in_new.extract(name)) {
      entries.push_back({name, twin.mapped(), PairedTest(result.rules), Way::kShared, !why_no_turns,
                         why_no_turns});
    } else {
      add_unpaired(name, "OLD", after);
    }
  }
  for (const auto& [name, place] : only_in_new) add_unpaired(name, "NEW", before);
  if (before.tests.empty() && after.tests.empty() && why_no_turns)
    result.tests.push_back({program, program, TestVerdict::kCannotJudge, 0, {}, *why_no_turns, {}});
  return entries;
}

}  // namespace

void ComparePrograms(const TwinPrograms& twins, const std::vector<std::string>& arguments,
                     const SideSettings& settings, Progress& progress, BuildChange& result) {
  PairPlan plan{
      {twins.commands.before.value_or(Command()), twins.commands.after.value_or(Command())},
      settings};
  plan.commands.before.arguments = plan.commands.after.arguments = arguments;
  BothSides<Listing> listings;
  if (twins.commands.before) listings.before = ListTests("OLD", plan.commands.before, settings);
  if (twins.commands.after) listings.after = ListTests("NEW", plan.commands.after, settings);
  std::vector<Entry> entries = PairUp(twins.name, listings, result);
  if (!entries.empty() && !listings.before.build_id.empty() &&
      listings.before.build_id == listings.after.build_id)
    result.same_code.push_back(twins.name);
  Rounds(twins.name, plan, entries, progress).Run();
  for (const Entry& entry : entries) AddResult(twins.name, entry, result);
}

}  // namespace gpuexpect::detail
