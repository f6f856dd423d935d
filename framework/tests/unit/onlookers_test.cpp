// Threads that wake now and then to query a stream, as JAX's do.
#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"
#include "verdict/compare/paired_test.h"

namespace {

using ge::detail::ThreadRole;

// Streams and threads are numbered by first use, as in a real recording.
class Body {
 public:
  Body& Look(const std::string& stream) {
    On("monitor").Call("cuCtxSetCurrent").Call("cuStreamIsCapturing");
    program.Call("cuStreamQuery", Action::kQueryStream, Stream(stream));
    return *this;
  }
  Body& Produce() {
    const Index stream = Stream("A");
    On("main").Launch("produce", stream).Record(0, stream);
    return *this;
  }
  Body& Consume() {
    const Index stream = Stream("B");
    On("main").Wait(stream, 0).Launch("consume", stream);
    return *this;
  }
  Program& On(const std::string& thread) {
    const auto [entry, added] = threads_.try_emplace(thread, threads_.size());
    if (added)
      program.pass.threads.push_back({thread == "main" ? ThreadRole::kMain : ThreadRole::kOther});
    return program.OnThread(entry->second);
  }

  // Only the held pass has what `this` adds to the plain body.
  [[nodiscard]] ge::detail::Trace ToTrace() const {
    Program plain = Body().Produce().Consume().program;
    plain.pass.conditions = CalmConditions(50'000);
    ge::detail::Trace trace = plain.ToTrace(10);
    trace.passes.front() = program.ToTrace(0).passes.front();
    return trace;
  }
  [[nodiscard]] ge::Recording Run() const { return Program::AsRecording(ToTrace()); }

  Program program;

 private:
  Index Stream(const std::string& name) {
    const auto [entry, added] = streams_.try_emplace(name, streams_.size());
    if (added) program.AddStream(name);
    return entry->second;
  }

  std::map<std::string, Index> streams_;
  std::map<std::string, std::uint32_t> threads_;
};

Body Plain() { return Body().Produce().Consume(); }

std::vector<Body> WithAnOnlooker() {
  return {Body().Look("own").Produce().Consume(), Body().Produce().Look("own").Consume(),
          Body().Look("B").Produce().Consume(), Plain().Look("A")};
}

class Onlookers : public BaselineTest {};

TEST_F(Onlookers, WatchdogsLoopIsAWaitOnlyIfTheBodyMayHaveWaitedForIt) {
  // The last launch is under way while the watchdog's work is released, or has returned by then.
  const auto watched = [](bool is_in_a_launch, bool then_fills_the_queue) {
    Body body = Body().Produce();
    Program& p = body.program;
    body.On("watchdog").Call("cudaEventQuery", Action::kQueryEvent, kNone, 0);
    const Nanos released = p.Stalls(StallPlace::kPolling).stall().released;
    p.call().outcome = ge::detail::Outcome::kNotReady;
    p.Call("cudaEventQuery", Action::kQueryEvent, kNone, 0);
    body.On("main").Launch("step", 0).call().start = released - (2 * kMicrosecond);
    p.call().end = released + (is_in_a_launch ? 1 : -1);
    p.Launch("step", 0);
    if (then_fills_the_queue) p.Stalls().stall().queue_full = true;
    return p.Run(0).Waits({ge::Allow::QueueFull()}).size();
  };
  EXPECT_EQ(watched(true, true), 0U);
  EXPECT_EQ(watched(false, true), 1U);
  EXPECT_EQ(watched(true, false), 1U);
}

TEST_F(Onlookers, ChangeNothingInABaseline) {
  Update(Plain().Run());
  const std::string plain = ReadFile(file_);
  EXPECT_THAT(plain, Says("produce on stream 0 -> consume on stream 1", "host_time_us"));
  for (const Body& body : WithAnOnlooker()) {
    const Reported checked = Check(body.Run(), ge::BaselineOptions().Strict());
    EXPECT_EQ(checked.outcome, "passed") << checked.message;
    std::filesystem::remove(file_);
    Update(body.Run());
    EXPECT_EQ(ReadFile(file_), plain);
  }
}

TEST_F(Onlookers, ChangeNothingInAComparison) {
  const auto run = [](const Body& body) {
    return ge::detail::TestRun{{std::make_shared<const ge::detail::Trace>(body.ToTrace())}, {}};
  };
  ge::detail::PairedTest test({});
  test.Add({run(Plain()), run(WithAnOnlooker().front())});
  EXPECT_FALSE(test.Judge().records.at(0).Differs());
}

TEST_F(Onlookers, HideNoOtherChange) {
  Update(Plain().Run());
  Body body = WithAnOnlooker().front();
  body.On("main").Sync(0);
  ExpectApproved(Check(body.Run()).message);
}

TEST_F(Onlookers, AreNotBlamedForAWaitInHostCode) {
  const auto waiting = [](Body body) {
    body.program.Stalls(StallPlace::kAfterCall).stall().repeated = true;
    return body.Run();
  };
  Update(Plain().Run());
  ExpectApproved(Check(waiting(Plain().Look("own"))).message);
  Update(waiting(Plain()));
  EXPECT_EQ(Check(waiting(Plain().Look("own"))).outcome, "passed");
}

TEST_F(Onlookers, ThreadThatPollsOrDoesAnythingElseIsNone) {
  Update(Plain().Run());
  Body polls = Plain().Look("A");
  polls.program.Stalls(StallPlace::kPolling);
  ExpectNextApproved(Check(polls.Run()).message);
  Body sets = Plain().Look("A");
  sets.program.Call("cudaFuncSetAttribute");
  ExpectNextApproved(Check(sets.Run()).message);
}

TEST_F(Onlookers, MainThreadIsNone) {
  const auto on_a_helper = [](bool main_queries) {
    Body body;
    const Index stream = body.program.AddStream("A");
    body.On("helper").Launch("k", stream);
    if (main_queries) body.On("main").Call("cudaStreamQuery", Action::kQueryStream, stream);
    return body.program.Run(0);
  };
  Update(on_a_helper(false));
  ExpectApproved(Check(on_a_helper(true)).message);
}

TEST_F(Onlookers, BaselineOfVersion3ThatHasTheirCallsStillPasses) {
  Body as_then = Plain().Look("A");
  as_then.program.pass.threads.back().role = ThreadRole::kAutograd;  // So that its calls count.
  Update(as_then.Run());
  ASSERT_THAT(ReadFile(file_), Says("cuCtxSetCurrent"));
  MarkAsOfOwnThreads();
  const Reported checked = Check(Plain().Look("A").Run(), ge::BaselineOptions().Strict());
  EXPECT_EQ(checked.outcome, "passed") << checked.message;
}

}  // namespace
