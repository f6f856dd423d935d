// CUDA's rules for streams, which the hold, the waits and the order all follow.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "trace/cuda_calls.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Whether the stream and its context's legacy default stream wait for each other.
constexpr bool FollowsLegacyStream(StreamKind kind) {
  return kind == StreamKind::kBlocking || kind == StreamKind::kPerThread;
}

// Whether a synchronise of the context waits for the stream. A primary context covers its green
// contexts, and these only themselves.
inline bool ContextCovers(std::uint32_t context, const Stream& stream) {
  return stream.context == context || stream.parent_context == context;
}

// Whether the legacy stream's rule applies to this call on its stream. A blocking stream takes on
// the legacy stream's work only with work of its own, not with an event record, a wait or a query.
bool ObeysLegacyRule(const Call& call, StreamKind kind);

// What is certain to be finished when a call returns.
enum class Finished : std::uint8_t { kNothing, kEarlierWork, kItself };

// Whether a copy or memset keeps the host until its stream has got to it.
enum class Blocks : std::uint8_t { kNever, kSometimes, kAlways };

struct ReturnRule {
  Blocks blocks = Blocks::kNever;          // As drivers behave.
  Finished finished = Finished::kNothing;  // What a program may rely on, which is less.
};

constexpr bool IsOnHost(MemoryKind kind) {
  return kind == MemoryKind::kPageable || kind == MemoryKind::kPinned;
}
// With all that RuleForReturn needs.
Op CopyBetween(MemoryKind source, MemoryKind destination);

// How a call has asked for a copy or a memset.
enum class CallForm : std::uint8_t {
  kAsync,
  kBlocking,
  // In a batch, by when the source may be read. A trace has only the last of these.
  kBatchInStreamOrder,
  kBatchDuringCall,
  kBatchAtAnyTime,
  kBatchInUnknownOrder,
};
CallForm FormOf(const CallFacts& facts);
CallForm FormOf(const Call& call);

// Only the kind, the direction and the kinds of memory of `op` count.
ReturnRule RuleForReturn(const Op& op, CallForm form);

// Says which other streams a call takes order from. It leaves out the streams that have had no new
// call since their order was last taken, so that a synchronise costs no more than what it adds.
class StreamLinks {
 public:
  // `streams` may grow, and must outlive this.
  explicit StreamLinks(const std::vector<Stream>& streams) : streams_(streams) {}

  // A call has enqueued something on the stream.
  void Touch(Index stream);

  // The streams whose work so far the legacy rule puts before new work on `stream`.
  // `whole` also gives those that the stream already follows.
  [[nodiscard]] std::vector<Index> ByLegacyRule(Index stream, bool whole = false) const;
  // The stream now follows all of those.
  void FollowedLegacyRule(Index stream);

  // The streams that a synchronise of the context covers, less those that have had no call since
  // `waiter` last asked.
  std::vector<Index> TakeContext(std::uint32_t context, std::uint32_t waiter);

 private:
  using Stamp = std::uint64_t;
  // Streams by the time of their last call.
  struct Recent {
    std::map<Stamp, Index> streams;
    std::map<Index, Stamp> stamps;
    Stamp last_read = 0;

    void Touch(Index stream, Stamp now);
    [[nodiscard]] std::vector<Index> Since(Stamp time) const;
  };
  struct Context {
    Recent covered;
    std::map<std::uint32_t, Stamp> waiters;
    Recent blocking;
    Index legacy = kNone;
  };

  const std::vector<Stream>& streams_;
  std::map<std::uint32_t, Context> contexts_;
  Stamp now_ = 0;
};

}  // namespace gpuexpect::detail
