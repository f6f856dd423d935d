// The watchdog's and the gate ledger's decisions, which depend only on calls and elapsed time.
#include "capture/hold/watchdog.h"

#include <array>

#include "record/deadlock.h"
#include "support/program.h"

namespace gpuexpect::detail {
namespace {

class Watching : public ProgramTest {
 protected:
  Watching() {
    for (const Index stream : {a_, b_, c_}) {
      run_.pass.streams.push_back(p_.pass.streams[stream]);
      run_.stream_keys.push_back(stream);
      gates_.AddStream(&words_.at(stream));
    }
    gates_.AddContext(0, &private_word_);
  }

  static HoldPlan Plan() {
    HoldPlan plan;
    plan.patience = 100 * kMillisecond;
    plan.warm = true;
    return plan;
  }

  // Enters the program's last call as Hold would. Equal names make equal sites.
  Index Enter() {
    const Index index = EnterUpToItsGate();
    watchdog_.InDriver(
        index, Synchronizes(p_.call().action) ? Expect::kSynchronize : Expect::kNothing, now_);
    return index;
  }
  Index EnterUpToItsGate() {
    const Index index = SizeOf(run_.pass.calls);
    Call& call = run_.pass.calls.emplace_back(p_.call());
    call.start = call.end = now_;
    run_.sites.push_back(std::hash<std::string>()(call.name.str()));
    watchdog_.Entered(index);
    if (Enqueues(call.action)) gates_.GateForWork(call.stream);
    if (call.action == Action::kQueryStream) gates_.GateForQuery(call.stream);
    if (!Synchronizes(call.action)) gates_.GateForContext(0);
    return index;
  }
  void Leave(Index index, Outcome outcome = Outcome::kSucceeded) {
    Call& call = run_.pass.calls[index];
    call.end = now_;
    call.outcome = outcome;
    watchdog_.Returned(
        index, !Enqueues(call.action) || gates_.Enqueued(index, gates_.LastGate(call.stream)));
  }
  void Make(const Program& /*with_a_new_call*/, Outcome outcome = Outcome::kSucceeded) {
    Leave(Enter(), outcome);
  }
  void MakeLaunches(int count, Index stream) {
    for (int launch = 0; launch < count; ++launch) Make(p_.Launch("k", stream));
  }
  void AddSpinningBodyThread() {
    watchdog_.AddThread(0, {[this] { return now_; }, [] { return true; }});
  }
  void Elapse(int milliseconds) {
    for (int tick = 0; tick < milliseconds; ++tick)
      watchdog_.Tick(kMillisecond, now_ += kMillisecond);
  }
  [[nodiscard]] std::vector<unsigned> Words() const {
    return {words_[0], words_[1], words_[2], private_word_};
  }

  std::array<GateLedger::Word, 3> words_{};
  GateLedger::Word private_word_{};
  const HoldPlan plan_ = Plan();
  HeldRun run_;
  GateLedger gates_{plan_, run_};
  Watchdog watchdog_{plan_, run_, gates_};
  Nanos now_ = 0;
};

using testing::ElementsAre;

TEST_F(Watching, SlowProgressKeepsTheGatesShutToTheEnd) {
  for (int launch = 0; launch < 10; ++launch) {
    p_.Launch("k", a_);
    const Index call = Enter();
    Elapse(90);
    Leave(call);
  }
  EXPECT_THAT(Words(), ElementsAre(0, 0, 0, 0));
  watchdog_.BodyReturned(now_);
  EXPECT_THAT(Words(), ElementsAre(1, 0, 0, 0));
  EXPECT_TRUE(run_.pass.stalls.empty());
}

TEST_F(Watching, PauseOfTheWholeProcessIsNoStall) {
  Make(p_.Launch("k", a_));
  watchdog_.Tick(5000 * kMillisecond, now_ += 5000 * kMillisecond);
  Elapse(90);
  EXPECT_THAT(run_.pass.stalls, testing::IsEmpty());
}

TEST(Patience, LateTickCountsInFullOnlyWhileEveryPatienceIsLong) {
  HoldPlan plan;
  plan.patience = 1000 * kMillisecond;
  Patience patience(plan);
  EXPECT_EQ(patience.LongestTick(), 40 * kMillisecond);
  for (int stall = 0; stall < 4; ++stall) patience.NoteStall(1);
  EXPECT_EQ(patience.LongestTick(), 4 * kMillisecond);
}

TEST_F(Watching, SynchroniseOpensJustWhatItFollows) {
  Make(p_.Launch("k", a_));
  Make(p_.Record(0, a_));
  Make(p_.Launch("after the record", a_));
  Make(p_.Wait(b_, 0));
  Make(p_.Launch("k", c_));
  Make(p_.Sync(b_));
  EXPECT_THAT(Words(), ElementsAre(1, 1, 0, 0));
  EXPECT_EQ(gates_.GateForQuery(b_), std::nullopt);
  EXPECT_EQ(gates_.GateForWork(b_), 2U);
  EXPECT_EQ(gates_.GateForWork(a_), std::nullopt) << "its second gate is still shut";
}

TEST_F(Watching, StalledCopyGetsItsStreamFirstAndThenEverything) {
  Make(p_.Launch("k", b_));
  p_.Download(a_);
  const Index copy = Enter();
  Elapse(100);
  EXPECT_THAT(Words(), ElementsAre(1, 0, 0, 0));
  Elapse(100);
  EXPECT_THAT(Words(), ElementsAre(1, 1, 0, 0));
  Elapse(1);
  Leave(copy);
  ASSERT_EQ(run_.pass.stalls.size(), 1U);
  EXPECT_EQ(run_.pass.stalls.back().resumed - run_.pass.stalls.back().released, kMillisecond);
}

TEST_F(Watching, EarliestOfTwoStalledCallsIsBlamed) {
  p_.Call("cudaFree");
  Enter();
  p_.OnThread(1).Launch("k", a_);
  Enter();
  Elapse(110);
  ASSERT_EQ(run_.pass.stalls.size(), 1U);
  EXPECT_EQ(run_.pass.stalls[0].call, 0U);
}

TEST_F(Watching, CopyIsKeptForAnotherThreadsCallThatHasYetToReachTheDriver) {
  p_.Download(a_);
  watchdog_.InDriver(EnterUpToItsGate(), Expect::kWait, now_);
  p_.OnThread(1).Call("cudaFuncSetAttribute");
  const Index blocked = EnterUpToItsGate();
  watchdog_.InOwnCode(p_.call().thread);
  Elapse(10);
  EXPECT_EQ(words_[a_], 0U);
  watchdog_.InDriver(blocked, Expect::kNothing, now_);
  Elapse(55);
  ASSERT_EQ(run_.pass.stalls.size(), 2U);
  EXPECT_EQ(run_.pass.stalls[1].call, blocked);
  EXPECT_EQ(run_.pass.stalls[1].behind, 0U);
}

TEST_F(Watching, CallThatIsBlockedBeforeItReachesTheDriverIsNotBlamed) {
  Make(p_.Launch("k", a_));
  p_.OnThread(1).Launch("k", b_);
  EnterUpToItsGate();
  watchdog_.InOwnCode(p_.call().thread);
  p_.OnThread(0).Sync(a_);
  Enter();
  Elapse(60);
  EXPECT_EQ(words_[a_], 1U);
  EXPECT_THAT(run_.pass.stalls, testing::IsEmpty());
}

TEST_F(Watching, SynchroniseIsKeptForAThreadThatIsOnlyPassingThroughACall) {
  AddSpinningBodyThread();
  Make(p_.Launch("k", a_));
  p_.OnThread(1).Sync(a_);
  const Index synchronise = EnterUpToItsGate();
  p_.OnThread(0).Call("cudaGetLastError");
  Index idle_call = Enter();
  watchdog_.InDriver(synchronise, Expect::kSynchronize, now_);
  for (int round = 0; round < 90; ++round) {
    Elapse(1);
    Leave(idle_call);
    idle_call = Enter();
  }
  EXPECT_EQ(words_[a_], 0U);
}

TEST_F(Watching, BodyThatReturnsAsSoonAsAnotherThreadsWorkHasRunWasWaitingForIt) {
  AddSpinningBodyThread();
  Make(p_.Launch("k", a_));
  p_.OnThread(1).Sync(a_);
  const Index synchronise = Enter();
  Elapse(101);
  Leave(synchronise);
  ASSERT_TRUE(watchdog_.MustLinger(1));
  watchdog_.BodyReturned(now_);
  ASSERT_EQ(run_.pass.stalls.size(), 1U);
  EXPECT_EQ(run_.pass.stalls[0].place, StallPlace::kAfterCall);
}

TEST_F(Watching, QueueThatFillsAgainGetsRoomAtOnceThoughItBlocksAnEarlierCall) {
  MakeLaunches(1000, a_);
  const Index first = Enter();
  Elapse(100);
  Leave(first);
  EXPECT_THAT(Words(), ElementsAre(1, 0, 0, 0));
  MakeLaunches(128, a_);

  p_.OnThread(1).Launch("k", b_);
  Enter();
  p_.OnThread(0).Launch("k", a_);
  Enter();
  Elapse(3);
  EXPECT_THAT(Words(), ElementsAre(3, 0, 0, 0));
}

TEST_F(Watching, QueueAsFullAsAnotherThatFilledGetsRoomAtOnce) {
  MakeLaunches(1000, a_);
  const Index first = Enter();
  Elapse(100);
  Leave(first);
  for (const int launches : {900, 99}) {
    MakeLaunches(launches, b_);
    const Index slow = Enter();
    Elapse(3);
    Leave(slow);
    EXPECT_EQ(words_[b_], launches == 900 ? 0U : 1U);
  }
}

TEST_F(Watching, StallThatNeededMoreThanRoomSaysNothingOfTheQueuesSize) {
  MakeLaunches(300, a_);
  const Index loads_a_module = Enter();
  while (words_[a_] < gates_.LastGate(a_)) Elapse(1);
  Leave(loads_a_module);
  MakeLaunches(300, a_);
  Enter();
  Elapse(10);
  EXPECT_EQ(run_.pass.stalls.size(), 1U);
}

TEST_F(Watching, DownloadWhoseGateMeetsAFullQueueIsStillAWait) {
  MakeLaunches(1024, a_);
  p_.Download(a_);
  const Index copy = EnterUpToItsGate();
  Elapse(100);
  ASSERT_EQ(run_.pass.stalls.size(), 1U);
  EXPECT_TRUE(run_.pass.stalls[0].queue_full);
  watchdog_.InDriver(copy, Expect::kWait, now_);
  Elapse(3);
  EXPECT_EQ(words_[a_], gates_.LastGate(a_));
  EXPECT_FALSE(run_.pass.stalls[0].queue_full);
}

TEST_F(Watching, UploadThatNeedsMoreThanRoomIsNoFullQueue) {
  MakeLaunches(384, a_);
  p_.Call("cudaMemcpyAsync", Action::kCopy, a_);
  Enter();
  while (words_[a_] < gates_.LastGate(a_)) Elapse(1);
  ASSERT_EQ(run_.pass.stalls.size(), 1U);
  EXPECT_FALSE(run_.pass.stalls[0].queue_full);
}

TEST_F(Watching, NotReadyQueriesAndRepeatedIdleCallsAreNoProgress) {
  Make(p_.Launch("k", a_));
  for (int round = 0; round < 150 && words_[a_] == 0; ++round) {
    Make(p_.Call("cudaStreamQuery", Action::kQueryStream, a_), Outcome::kNotReady);
    Make(p_.Call("cudaGetLastError"));
    Elapse(1);
  }
  Make(p_.Call("cudaStreamQuery", Action::kQueryStream, a_));
  ASSERT_EQ(run_.pass.stalls.size(), 1U);
  EXPECT_EQ(run_.pass.stalls.back().place, StallPlace::kPolling);
}

TEST_F(Watching, HostCodeStallsOnlyWhileWorkIsHeld) {
  Make(p_.Call("cudaMalloc"));
  Elapse(500);
  EXPECT_TRUE(run_.pass.stalls.empty());
  Make(p_.Launch("k", a_));
  Elapse(150);
  watchdog_.BodyReturned(now_);
  ASSERT_EQ(run_.pass.stalls.size(), 1U);
  EXPECT_EQ(run_.pass.stalls.back().place, StallPlace::kAfterCall);
  EXPECT_EQ(run_.pass.stalls.back().resumed - run_.pass.stalls.back().released, 50 * kMillisecond);
}

TEST_F(Watching, WorkThatIsForcedThroughIsNotedAsEarly) {
  Make(p_.Launch("k", b_));
  p_.Launch("stalls for no known reason", a_);
  const Index launch = Enter();
  Elapse(100);
  Leave(launch);
  EXPECT_EQ(gates_.GateForQuery(b_), 2U);
  ASSERT_EQ(run_.early_work.size(), 2U);
  EXPECT_THAT(run_.early_work[0].streams, ElementsAre(b_));
  EXPECT_TRUE(run_.early_work[1].own);
}

TEST_F(Watching, BodyThatGetsNoFurtherWithEveryGateOpenIsDeadlocked) {
  Make(p_.Call("cudaLaunchHostFunc", Action::kHostFunction, a_));
  p_.Sync(a_);
  Enter();
  Elapse(5000);
  EXPECT_FALSE(watchdog_.Deadlock());
  Elapse(1500);
  EXPECT_THAT(
      DeadlockText(run_.pass, watchdog_.Deadlock().value_or(std::vector<Standing>())),
      Says("thread 1 is in cudaStreamSynchronize at user.cu:2", "cudaLaunchHostFunc at user.cu:1"));
}

TEST_F(Watching, EndlessProgressOnOneThreadCannotHoldAnothersWorkForever) {
  Make(p_.Launch("k", a_));
  for (int round = 0; round < 700; ++round) {
    Make(p_.OnThread(1).Launch("k", b_));
    Elapse(10);
  }
  EXPECT_EQ(words_[a_], 1U);
  EXPECT_EQ(run_.pass.gaps.size(), 1U);
}

}  // namespace
}  // namespace gpuexpect::detail
