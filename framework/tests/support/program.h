// Writes traces by hand, one API call at a time. Call n is at "user.cu:n+1" in Run().
#pragma once

#include <string>

#include "api/recording_access.h"
#include "support/expectations.h"
#include "trace/trace.h"

using ge::Direction;
using ge::MemoryKind;
using ge::detail::Action;
using ge::detail::Allocator;
using ge::detail::Evidence;
using ge::detail::Index;
using ge::detail::kNone;
using ge::detail::Nanos;
using ge::detail::StallPlace;
using ge::detail::StreamKind;

inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kMillisecond = 1000 * kMicrosecond;

// Of a timed pass on an undisturbed machine, where a launch takes 4 us and the clock is at 2 GHz.
inline ge::detail::Conditions CalmConditions(Nanos host_time) {
  ge::detail::Conditions conditions;
  conditions.host_time = host_time;
  conditions.gpu_mhz = 2000;
  conditions.reference_launch = 4 * kMicrosecond;
  conditions.reference_delay = 2 * kMicrosecond;
  return conditions;
}

class Program {
 public:
  Program() { pass.collected = ge::detail::EvidenceSet::All(); }

  Index AddStream(std::string name, StreamKind kind = StreamKind::kNonBlocking,
                  std::uint32_t context = 0);

  Index AddGraph(std::vector<ge::detail::GraphNode> nodes);

  // Each call takes 5 us, and starts 10 us after the last. Its work takes 1 us, right after it.
  Program& Call(std::string name, Action action = Action::kNone, Index stream = kNone,
                Index event = kNone);
  Program& Launch(std::string kernel, Index stream);
  Program& Copy(Index stream, MemoryKind from, MemoryKind to, std::uint64_t bytes = 4);
  Program& PlainCopy(Index stream, MemoryKind from, MemoryKind to);
  Program& Upload(Index stream, std::uint64_t bytes = 4) {
    return Copy(stream, MemoryKind::kPinned, MemoryKind::kDevice, bytes);
  }
  Program& Download(Index stream, MemoryKind to = MemoryKind::kPageable) {
    return Copy(stream, MemoryKind::kDevice, to);
  }
  Program& Memset(Index stream, std::uint64_t bytes = 4);
  Program& Record(Index event, Index stream) {
    return Call("cudaEventRecord", Action::kRecordEvent, stream, event);
  }
  Program& Wait(Index stream, Index event) {
    return Call("cudaStreamWaitEvent", Action::kWaitEvent, stream, event);
  }
  Program& Sync(Index stream) { return Call("cudaStreamSynchronize", Action::kSyncStream, stream); }
  Program& SyncEvent(Index event) {
    return Call("cudaEventSynchronize", Action::kSyncEvent, kNone, event);
  }
  Program& SyncDevice() { return Call("cudaDeviceSynchronize", Action::kSyncDevice); }
  // Launches the graph. Node n runs the kernel kernels[n], unless that is empty.
  Program& LaunchGraph(Index graph, Index stream, const std::vector<std::string>& kernels);
  Program& Allocate(Index block, std::uint64_t bytes, Allocator allocator = Allocator::kPlain);
  Program& Free(Index block, std::uint64_t bytes, Allocator allocator = Allocator::kPlain);
  Program& OnThread(std::uint32_t thread);
  Program& PushRange(std::string name, std::string domain = "");
  Program& PopRange();

  // These change the last call.
  Program& Runs(Nanos start_us, Nanos end_us);
  Program& Stalls(StallPlace place = StallPlace::kInCall, Nanos resumes_after = kMillisecond);
  Program& Under(const ge::detail::Stack& inner_frames, int user_line = 0);
  ge::detail::Call& call() { return pass.calls.back(); }
  ge::detail::Stall& stall() { return pass.stalls.back(); }

  // The pass as the held one, and then as each timed one.
  [[nodiscard]] ge::detail::Trace ToTrace(int timed_passes = 1) const;
  [[nodiscard]] ge::Recording Run(int timed_passes = 1) const {
    return AsRecording(ToTrace(timed_passes));
  }
  static ge::Recording AsRecording(ge::detail::Trace trace) {
    return ge::detail::RecordingAccess::FromTrace(std::move(trace));
  }

  ge::detail::Pass pass;
  std::string model = "Model A";

 private:
  ge::detail::Op& AddOp(ge::OperationKind kind);

  Nanos now_ = 0;
  std::uint32_t thread_ = 0;
  std::vector<std::size_t> open_ranges_;
};

// A graph node that starts when these earlier ones have ended.
inline ge::detail::GraphNode NodeAfter(std::vector<Index> earlier, Action action = Action::kNone,
                                       Index event = kNone) {
  return {action, event, std::move(earlier), {}};
}

// A test with a program that has three non-blocking streams.
class ProgramTest : public testing::Test {
 protected:
  Program p_;
  const Index a_ = p_.AddStream("A");
  const Index b_ = p_.AddStream("B");
  const Index c_ = p_.AddStream("C");
};
