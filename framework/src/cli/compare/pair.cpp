#include "cli/compare/pair.h"

#include <gpuexpect/errors.h>
#include <sched.h>

#include <algorithm>
#include <utility>

#include "formats/import/load_trace.h"
#include "processes/placement.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

Command WithTests(Command command, std::vector<std::string> tests) {
  if (command.is_pytest) {
    for (const std::string& test : tests) command.arguments.push_back("--gpuexpect-only=" + test);
    return command;
  }
  // A filter has no way to quote these.
  for (std::string& test : tests)
    std::replace_if(test.begin(), test.end(), [](char c) { return c == '-' || c == ':'; }, '?');
  command.arguments.insert(command.arguments.end(),
                           {fmt::format("--gtest_filter={}", fmt::join(tests, ":")),
                            "--gtest_shuffle=0", "--gtest_repeat=1", "--gtest_output="});
  return command;
}

// A side, and what it has made of the running test.
class Player {
 public:
  Player(const PairPlan& plan, bool is_new, const std::vector<std::string>& tests, int core)
      : is_new_(is_new),
        side_(is_new ? "NEW" : "OLD",
              WithTests(is_new ? plan.commands.after : plan.commands.before, tests), plan.settings,
              core) {}

  // Returns whether it stands before that test.
  bool ComeTo(const std::string& test) {
    LeaveTest();
    run_ = {};
    memory_share_ = 0;
    if (!trouble_ && (at_ != Says::kTest || side_.message()["name"].Text() != test))
      Complain("did not run the test. Its global set-up may have failed or skipped");
    return !trouble_;
  }

  // Each does nothing after trouble.
  void RunUntilTiming() {
    while (!WantsATurn() && !HasEnded()) Step();
  }
  void TakeTurn() {
    if (WantsATurn()) Step();
  }

  [[nodiscard]] bool WantsATurn() const { return !trouble_ && at_ == Says::kTurn; }
  [[nodiscard]] bool HasEnded() const { return trouble_ || at_ == Says::kEnded; }
  [[nodiscard]] bool HasTrouble() const { return trouble_.has_value(); }

  void AddTo(PairOutcome& outcome) {
    (is_new_ ? outcome.runs.after : outcome.runs.before) = std::move(run_);
    (is_new_ ? outcome.memory_share.after : outcome.memory_share.before) = memory_share_;
    if (!outcome.trouble) outcome.trouble = trouble_;
  }

  // Lets the program tear down what its tests have set up, and begin to exit.
  void Finish() {
    if (!trouble_) LeaveTest();
    side_.Release();
  }
  void WaitForExit() {
    if (at_ == Says::kDone) side_.Next();
  }

 private:
  void Complain(const std::string& what) {
    trouble_ = {Trouble::Kind::kOther, side_.name() + " " + what};
  }

  // A Record between two tests belongs to neither.
  void LeaveTest() {
    do {
      Step();
    } while (!trouble_ && at_ != Says::kTest && at_ != Says::kDone);
  }

  void Step() try {
    const std::optional<Says> says = side_.Next();
    at_ = says.value_or(Says::kDone);
    if (!says) trouble_ = side_.WhyItEnded();
    if (at_ == Says::kRecorded) TakeRecording(side_.message());
    if (at_ == Says::kEnded) TakeEnding(side_.message());
  } catch (const Error& error) {
    Complain(fmt::format("cannot be read: {}", error.what()));
  }

  void TakeRecording(const Field& message) {
    if (message.Has("reason")) return Complain("did not record: " + message["reason"].Text());
    Trace trace = LoadTrace(side_.trace_file());
    for (const Field& work : message["declared"].Items()) {
      trace.declared.push_back(
          {work["kernels"].Text(), work["bytes"].Number(), work["operations"].Number()});
    }
    trace.peak_bytes_per_second = message["peak_bytes_per_second"].Number();
    memory_share_ = std::max(memory_share_, message["used_bytes"].Number() /
                                                std::max(1.0, message["total_bytes"].Number()));
    run_.recordings.push_back(std::make_shared<const Trace>(std::move(trace)));
  }

  void TakeEnding(const Field& message) {
    const auto ending = MemberIn<TestEnding>(message["ending"]);
    const std::string text = message["message"].Text();
    if (ending == TestEnding::kSkipped)
      Complain("skipped the test" + (text.empty() ? "" : ": " + text));
    if (ending == TestEnding::kFailed) run_.failure = text;
  }

  bool is_new_;
  Side side_;
  Says at_ = Says::kHello;
  TestRun run_;
  double memory_share_ = 0;
  std::optional<Trouble> trouble_;
};

// The turns go first, second, second, first and so on, so that a steady drift favours neither.
void RunTest(Player& first, Player& second) {
  const auto in_trouble = [&] { return first.HasTrouble() || second.HasTrouble(); };
  while (!in_trouble() && !(first.HasEnded() && second.HasEnded())) {
    first.RunUntilTiming();
    if (!in_trouble()) second.RunUntilTiming();
    for (int turn = 1; !in_trouble() && (first.WantsATurn() || second.WantsATurn()); ++turn)
      (turn / 2 % 2 == 0 ? first : second).TakeTurn();
  }
}

}  // namespace

void RunInTurns(const PairPlan& plan, const std::vector<std::string>& tests,
                const std::function<void(PairOutcome)>& take) {
  const int core = sched_getcpu();
  const std::shared_ptr<void> shift = ShiftPlacement(plan.number);
  Player first(plan, NewStartsFirst(plan.number), tests, core);
  Player second(plan, !NewStartsFirst(plan.number), tests, core);
  for (const std::string& test : tests) {
    if (first.ComeTo(test) && second.ComeTo(test)) {
      RunTest(first, second);
    } else if (&test != &tests.front()) {
      return;  // It may be the fault of the test before.
    }
    PairOutcome outcome;
    first.AddTo(outcome);
    second.AddTo(outcome);
    const bool in_trouble = outcome.trouble.has_value();
    const bool failed = outcome.runs.before.failure || outcome.runs.after.failure;
    take(std::move(outcome));
    if (in_trouble || (failed && &test != &tests.back())) return;
  }
  first.Finish();
  second.Finish();
  first.WaitForExit();
  second.WaitForExit();
}

PairOutcome RunApart(const PairPlan& plan, const std::string& test) {
  const int core = sched_getcpu();
  PairOutcome outcome;
  for (const bool is_new : {NewStartsFirst(plan.number), !NewStartsFirst(plan.number)}) {
    Player player(plan, is_new, {test}, core);
    for (player.ComeTo(test); !player.HasEnded(); player.TakeTurn()) player.RunUntilTiming();
    player.AddTo(outcome);
    if (outcome.trouble) break;
    player.Finish();
    player.WaitForExit();
  }
  return outcome;
}

}  // namespace gpuexpect::detail
