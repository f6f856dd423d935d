// No verdict passes on evidence that is not there.
#include "trace/evidence.h"

#include <algorithm>
#include <functional>
#include <random>

#include "formats/import/load_trace.h"
#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

template <typename Table, typename Remove>
void EraseIf(Table& table, Remove remove) {
  table.erase(std::remove_if(table.begin(), table.end(), remove), table.end());
}

// Takes away the data itself, wherever `chance` says so, as a tool that lacks it would.
void Strip(Pass& pass, Evidence kind, const std::function<bool()>& chance) {
  const auto by_chance = [&](const auto& /*record*/) { return chance(); };
  const auto forget_calls = [&](bool (*is_affected)(Action)) {
    for (Call& call : pass.calls) {
      if (is_affected(call.action) && chance()) call.action = Action::kNone;
    }
  };
  switch (kind) {
    case Evidence::kRecords:
    case Evidence::kEnd:
    case Evidence::kAllWork:
      pass.counters.clear();
      return EraseIf(pass.ops, by_chance);
    case Evidence::kOnlyHostLaunches:
      pass.counters.clear();
      // Nothing that the device launches can touch pageable memory.
      return EraseIf(pass.ops, [&](const Op& op) { return !op.TouchesPageable() && chance(); });
    case Evidence::kWaits:
    case Evidence::kFirstUse:
      return EraseIf(pass.stalls, by_chance);
    case Evidence::kKnownCalls:
      return forget_calls(&Synchronizes);
    case Evidence::kOrder:
    case Evidence::kAllOrder:
      return forget_calls([](Action action) { return action == Action::kWaitEvent; });
    case Evidence::kRanges:
      return EraseIf(pass.ranges, by_chance);
    case Evidence::kStreamKinds:
      for (Stream& stream : pass.streams)
        stream = {StreamKind::kUnknown, stream.context, 0, stream.name};
      // The legacy stream's order goes with them.
      return pass.collected.Remove(Evidence::kAllOrder);
    case Evidence::kModuleLoads:
      for (Call& call : pass.calls) call.loaded_module = false;
      return;
    default:
      EraseIf(pass.samples, by_chance);
      return EraseIf(pass.counters, by_chance);
  }
}

// With bounds that a recording only just misses, so that any loss would make it pass.
std::vector<RecordingMatcher> Expectations(const Recording& run) {
  std::vector<RecordingMatcher> matchers{
      IsAsync(),
      Never(LegacyStreamCalls()),
      Never(PageableCopies()),
      Never(ModuleLoads()),
      Count(Operations().On(nullptr), 0),
      Independent(Copies(), Kernels()),
      Independent(Kernels("left"), Kernels("right")),
      HappensBefore(Kernels(), Copies()),
      testing::Not(HappensBefore(Kernels("produce"), Kernels("consume"))),
      ForksFromAndJoins("caller"),
      Count(Kernels().In("chunk"), AtMost(1)),
      Count(Kernels(), 0),
      Count(Operations(), 0)};
  matchers.push_back(Span(AtMost(run.Span() - Duration(1))));
  matchers.push_back(KernelTime(AtMost(run.KernelTime() - Duration(1))));
  return matchers;
}

bool Passes(const Recording& run, const RecordingMatcher& matcher) {
  try {
    return matcher.Matches(run);
  } catch (const CannotJudge&) {
    return false;
  }
}

TEST(Evidence, RemovingAnyKindFromARealRecordingTurnsNoFailureIntoAPass) {
  std::mt19937 random(12);  // NOLINT(bugprone-random-generator-seed)
  std::size_t failures = 0;
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_FOLDER "/recordings")) {
    const Trace whole = LoadTrace(file.path());
    const Recording original = Program::AsRecording(whole);
    std::vector<RecordingMatcher> failing = Expectations(original);
    EraseIf(failing, [&](const RecordingMatcher& matcher) { return Passes(original, matcher); });
    failures += failing.size();
    for (const Evidence kind : Members<Evidence>()) {
      for (const unsigned one_in : {1U, 3U}) {
        Trace trace = whole;
        for (Pass& pass : trace.passes) {
          Strip(pass, kind, [&] { return random() % one_in == 0; });
          pass.collected.Remove(kind);
        }
        const Recording stripped = Program::AsRecording(std::move(trace));
        for (const RecordingMatcher& matcher : failing) {
          EXPECT_FALSE(Passes(stripped, matcher))
              << file.path() << " without " << Word(kind) << ": "
              << testing::DescribeMatcher<const Recording&>(matcher);
        }
      }
    }
  }
  EXPECT_GT(failures, 60U);
}

TEST(Evidence, PassThatDeclaresNoneAnswersNothing) {
  Program p;
  p.Launch("k", p.AddStream("A")).pass.collected = {};
  for (std::size_t question = 0; question < kQuestions.size(); ++question)
    EXPECT_THROW(RequireToAnswer(p.pass, static_cast<Question>(question)), CannotJudge);
}

TEST(Evidence, RepeatedColdRunCannotCountModuleLoads) {
  Program p;
  p.Launch("k", p.AddStream("A")).pass.gaps.push_back({Evidence::kFirstUse, "it is not the first"});
  ExpectApproved(MessageOf([&] { p.Run().Count(ModuleLoads()); }));
}

TEST(Evidence, KernelThatLaunchesFromTheDeviceLeavesTimeAndAbsenceOpen) {
  Program p;
  p.Launch("parent", p.AddStream("A")).pass.ops.back().launches_work = true;
  EXPECT_THAT(p.Run(), IsAsync());
  ExpectNextApproved(MessageOf([&] { p.Run().Span(); }));
  ExpectNextApproved(MessageOf([&] { p.Run().Count(Kernels("child")); }));
}

TEST(Evidence, DoctorPrintsWhatEachQuestionNeedsAndWhatATraceLacks) {
  EXPECT_THAT(Gpuexpect({"doctor"}).output,
              testing::ContainsRegex("waits +records, first-use; waits, end, known-calls"));
  EXPECT_THAT(Gpuexpect({"doctor", SOURCE_FOLDER "/recordings/pytorch_prefetch.json.gz"}).output,
              Says("this recording lacks", "which kind of stream"));
}

}  // namespace
}  // namespace gpuexpect::detail
