// One side for compare_command_test.cpp, which takes its turns as Record does and hands over
// handwritten traces. Its name says which side it is. It logs what it does in the file "log" beside
// it.
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "capture/capture.h"
#include "processes/turn_taking_runner.h"
#include "processes/turns.h"
#include "support/measured_run.h"

namespace {

namespace detail = ge::detail;
namespace fs = std::filesystem;

bool IsNew() { return std::string_view(program_invocation_short_name) == "new"; }
std::string Beside(const std::string& name) {
  return fs::path(program_invocation_name).replace_filename(name);
}

// OLD's letters are small, and NEW's capitals.
void Log(char letter) {
  std::ofstream(Beside("log"), std::ios::app)
      << static_cast<char>(IsNew() ? letter - 'a' + 'A' : letter);
}

class LoggingRunner final : public detail::Runner {
  std::chrono::nanoseconds RunUntraced() override { return {}; }
  detail::HeldRun RunHeld(const detail::HoldPlan& /*plan*/) override {
    Log('h');
    return {};
  }
  void RunTimed(detail::Calibrated /*calibrated*/) override { Log('t'); }
  std::vector<detail::Pass> TakeTimed() override { return {}; }
  void AddCounters(detail::Pass& /*held*/) override {}
  void AddSamples(detail::Pass& /*held*/) override {}
};

void Record(const detail::Trace& trace, double memory_share = 0.1) {
  LoggingRunner logging;
  detail::TurnTakingRunner runner(logging);
  runner.RunHeld({});
  for (int pass = 0; pass < 20; ++pass) runner.RunTimed(detail::Calibrated::kYes);
  runner.RunHeld({});
  SayRecorded(trace, {memory_share * 1e9, 1e9, 2e12});
}

detail::Trace Kernel(double old_us, double new_us) {
  return MeasuredRun()
      .With(&MeasuredRun::kernel_us, IsNew() ? new_us : old_us)
      .With(&MeasuredRun::hidden, 1)
      .With(&MeasuredRun::passes, 6)
      .ToTrace();
}
detail::Trace Same() { return Kernel(400, 400); }

// Whether a process of the other side is alive that has said so in a file.
bool OtherSideHolds(const std::string& what) {
  std::ofstream(Beside(what + (IsNew() ? "new" : "old"))) << getpid();
  pid_t other = 0;
  return std::ifstream(Beside(what + (IsNew() ? "old" : "new"))) >> other && kill(other, 0) == 0;
}

TEST(Time, Stays) { Record(Same()); }
TEST(Time, Falls) { Record(Kernel(400, 360)); }
TEST(Time, Rises) { Record(Kernel(400, 412)); }
TEST(Time, RisesInTheSecondRecord) {
  Record(Same());
  Record(Kernel(400, 500));
}
TEST(Time, IsNotRecorded) { Log('n'); }
TEST(Time, DISABLED_Rises) { Record(Kernel(400, 800)); }

TEST(Noise, IsTooLarge) {
  Log('x');
  const std::string log = ReadFile(Beside("log"));
  Record(Kernel(400, std::count(log.begin(), log.end(), 'X') % 4 < 2 ? 300 : 533));
}

TEST(Work, IsDeclared) {
  detail::Trace trace = Kernel(400, 200);
  trace.declared = {{"scale", 400e6, 0}, {"lib::*", 0, 8e6}};
  for (detail::Pass& pass : trace.passes)
    pass.ops[1].name = detail::Name("void lib::scale<a|b, \"</pre>`\">()");
  Record(trace);
}

TEST(Work, DependsOnTheArguments) {
  const std::vector<std::string> arguments = testing::internal::GetArgvs();
  Record(Kernel(400, std::count(arguments.begin(), arguments.end(), "[a,b]") > 0 ? 500 : 400));
  EXPECT_FALSE(detail::ComparisonWantsColdL2());
}

TEST(Trouble, Crashes) {
  Record(Same());
  std::fputs("about to abort\n", stderr);
  if (IsNew()) std::abort();
}
TEST(Trouble, Exits) {
  if (!IsNew()) std::exit(0);
  Record(Same());
}
TEST(Trouble, Skips) {
  if (IsNew()) GTEST_SKIP() << "no tensor cores";
  Record(Same());
}
TEST(Trouble, FailsFirst) {
  ASSERT_FALSE(IsNew()) << "bad set-up";
  Record(Same());
}
TEST(Trouble, IsFasterAndWrong) {
  Record(Kernel(400, 200));
  EXPECT_FALSE(IsNew()) << "wrong sum";
}
TEST(Trouble, RecordsMoreOften) {
  for (int record = IsNew() ? 2 : 1; record > 0; --record) Record(Same());
}
TEST(Trouble, CannotTrace) { detail::SayNotRecorded("CUPTI is taken"); }
TEST(Trouble, IsOver) { Record(Same()); }

TEST(Hang, WithAChild) {
  if (!IsNew()) return Record(Same());
  const pid_t child = fork();
  if (child != 0) std::ofstream(Beside("processes")) << getpid() << ' ' << child << '\n';
  for (;;) pause();
}
TEST(Hang, IsOver) { Record(Same()); }

TEST(Room, IsTooSmallForBoth) {
  ASSERT_FALSE(OtherSideHolds("large")) << "the allocation gave null";
  Record(Kernel(400, 440), 0.6);
}
TEST(Room, IsTooSmallForAMoment) {
  if (OtherSideHolds("moment")) throw std::bad_alloc();
  Record(Same());
}
TEST(Room, IsNotTheCause) {
  if (OtherSideHolds("other")) std::abort();
  Record(Same());
}

bool dirty = false;
TEST(State, IsLeftBehind) {
  dirty = true;
  Record(Same());
}
TEST(State, IsInTheWay) {
  if (dirty) GTEST_SKIP() << "needs a fresh process";
  Record(Same());
}

class Registered : public testing::Test {
 public:
  static void SetUpTestSuite() { Record(Kernel(400, 800)); }
  static void TearDownTestSuite() { Record(Kernel(400, 800)); }

 private:
  void TestBody() override { Record(Same()); }
};

}  // namespace

int main(int argc, char** argv) {
  std::puts("A banner of its own.\n  With a second line");
  const std::vector<const char*> names = IsNew() ? std::vector{"Second-half", "First", "Added"}
                                                 : std::vector{"Removed", "First", "Second-half"};
  for (const char* name : names)
    testing::RegisterTest("Moved", name, nullptr, nullptr, __FILE__, __LINE__,
                          [] { return new Registered(); });
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
