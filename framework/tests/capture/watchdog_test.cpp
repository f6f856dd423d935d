// The watchdog's and the gate ledger's decisions, which depend only on calls and elapsed time.
#include "capture/hold/watchdog.h"

#include <array>

#include "support/program.h"

namespace gpuexpect::detail {
namespace {

class Watching : public ProgramTest {
 protected:
  Watching() {
    for (const Index stream : {a_, b_, c_})
      gates_.AddStream(p_.pass.streams[stream], &words_.at(stream));
    gates_.AddContext(0, &private_word_);
  }

  // Enters the program's last call as Hold would. Equal names make equal sites.
  Index Enter() {
    const Index index = SizeOf(p_.pass.calls) - 1;
    Call& call = p_.call();
    call.start = call.end = now_;
    watchdog_.Entered(index, static_cast<Index>(std::hash<std::string>()(call.name.str())));
    if (Synchronizes(call.action)) {
      watchdog_.Synchronizing(index, now_);
      return index;
    }
    gates_.GateForContext(0);
    if (Enqueues(call.action)) gates_.GateForWork(call.stream);
    if (call.action == Action::kQueryStream) gates_.GateForQuery(call.stream);
    return index;
  }
  void Leave(Index index, Outcome outcome = Outcome::kSucceeded) {
    Call& call = p_.pass.calls[index];
    call.end = now_;
    call.outcome = outcome;
    if (Enqueues(call.action)) gates_.Enqueued(call);
    watchdog_.Returned(index);
  }
  void Make(const Program& /*with_a_new_call*/, Outcome outcome = Outcome::kSucceeded) {
    Leave(Enter(), outcome);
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
  GateLedger gates_;
  Watchdog watchdog_{p_.pass, gates_, 100 * kMillisecond};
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
  EXPECT_THAT(Words(), ElementsAre(1, 0, 0, 1));
  EXPECT_TRUE(p_.pass.stalls.empty());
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
  EXPECT_THAT(Words(), ElementsAre(1, 1, 0, 1));
  Elapse(1);
  Leave(copy);
  ASSERT_EQ(p_.pass.stalls.size(), 1U);
  EXPECT_EQ(p_.stall().resumed - p_.stall().released, kMillisecond);
}

TEST_F(Watching, EarliestOfTwoStalledCallsIsBlamed) {
  p_.Call("cudaFree");
  Enter();
  p_.OnThread(1).Launch("k", a_);
  Enter();
  Elapse(110);
  ASSERT_EQ(p_.pass.stalls.size(), 2U);
  EXPECT_EQ(p_.pass.stalls[0].call, 0U);
  EXPECT_EQ(p_.pass.stalls[1].place, StallPlace::kBystander);
}

TEST_F(Watching, NotReadyQueriesAndRepeatedIdleCallsAreNoProgress) {
  Make(p_.Launch("k", a_));
  for (int round = 0; round < 150 && words_[a_] == 0; ++round) {
    Make(p_.Call("cudaStreamQuery", Action::kQueryStream, a_), Outcome::kNotReady);
    Make(p_.Call("cudaGetLastError"));
    Elapse(1);
  }
  Make(p_.Call("cudaStreamQuery", Action::kQueryStream, a_));
  ASSERT_EQ(p_.pass.stalls.size(), 1U);
  EXPECT_EQ(p_.stall().place, StallPlace::kPolling);
}

TEST_F(Watching, HostCodeStallsOnlyWhileWorkIsHeld) {
  Make(p_.Call("cudaMalloc"));
  Elapse(500);
  EXPECT_TRUE(p_.pass.stalls.empty());
  Make(p_.Launch("k", a_));
  Elapse(150);
  watchdog_.BodyReturned(now_);
  ASSERT_EQ(p_.pass.stalls.size(), 1U);
  EXPECT_EQ(p_.stall().place, StallPlace::kAfterCall);
  EXPECT_EQ(p_.stall().resumed - p_.stall().released, 50 * kMillisecond);
}

TEST_F(Watching, QueryOfAnEventThatWasForcedThroughLeavesAGap) {
  Make(p_.Record(0, b_));
  p_.Launch("fills the queue", a_);
  const Index launch = Enter();
  Elapse(100);
  Leave(launch);
  EXPECT_EQ(gates_.GateForQuery(b_), 2U);
  Make(p_.Call("cudaEventQuery", Action::kQueryEvent, kNone, 0));
  ASSERT_EQ(p_.pass.gaps.size(), 1U);
  EXPECT_EQ(p_.pass.gaps[0].kind, GapKind::kHold);
}

TEST_F(Watching, EndlessProgressOnOneThreadCannotHoldAnothersWorkForever) {
  Make(p_.Launch("k", a_));
  for (int round = 0; round < 700; ++round) {
    Make(p_.OnThread(1).Launch("k", b_));
    Elapse(10);
  }
  EXPECT_EQ(words_[a_], 1U);
  EXPECT_EQ(p_.pass.gaps.size(), 1U);
}

}  // namespace
}  // namespace gpuexpect::detail
