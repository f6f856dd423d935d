// A recording as plain values. docs/file-formats.md describes the same model on disk.
#pragma once

#include <gpuexpect/detail/specs.h>
#include <gpuexpect/values.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "trace/byte_set.h"
#include "trace/name.h"

namespace gpuexpect::detail {

// Nanoseconds on CUPTI's clock, from the start of the pass.
using Nanos = std::int64_t;

// The GPU's clock is only mapped onto the host's, so times from the two compare no finer than this.
inline constexpr Nanos kClockTolerance = 5'000;

// Queries that go on for this long are a loop.
inline constexpr Nanos kShortestPoll = 50'000;

// A position in one of a pass's tables.
using Index = std::uint32_t;
inline constexpr Index kNone = std::numeric_limits<Index>::max();

template <typename Table>
Index SizeOf(const Table& table) {
  return static_cast<Index>(table.size());
}

// The blocks of a grid, or the threads of a block.
constexpr std::uint64_t Volume(const std::array<std::uint32_t, 3>& size) {
  return std::uint64_t{size[0]} * size[1] * size[2];
}

// Innermost frame first, with inlined calls as frames of their own.
using Stack = std::vector<SourceLocation>;

// The `module` of a frame of Python's, and of one that stands for a PyTorch operator.
inline constexpr const char* kPythonModule = "Python";
inline constexpr const char* kOperatorModule = "PyTorch";

enum class StreamKind : std::uint8_t { kUnknown, kBlocking, kNonBlocking, kLegacy, kPerThread };

// One lifetime of a stream: a handle that is destroyed and handed out again makes two.
struct Stream {
  StreamKind kind = StreamKind::kUnknown;
  std::uint32_t context = 0;
  std::uint64_t handle = 0;  // 0 if unknown.
  std::string name;          // From NVTX.
  // If `context` is a green one, the primary context that it takes its multiprocessors from.
  std::uint32_t parent_context = kNone;
  int priority = 0;  // As CUDA has it: a lower number is a higher priority.
};

// Whose NVTX ranges cover a thread's calls. trace/ranges.h has the rules.
enum class ThreadRole : std::uint8_t {
  kMain,  // It runs the body, or the program's main().
  kOther,
  kAutograd,  // PyTorch runs other threads' backward passes on it.
  kApart,     // The trace's ranges already say when it works for another thread.
};

struct Thread {
  ThreadRole role = ThreadRole::kOther;
};

// What an API call does to streams, events and the host.
enum class Action : std::uint8_t {
  kNone,
  kLaunch,
  kGraphLaunch,
  kCopy,
  kMemset,
  kHostFunction,
  kStreamWork,  // Anything else that takes a place in a stream, such as cudaMallocAsync.
  kWaitValue,   // The stream waits for something that CUDA cannot see.
  kRecordEvent,
  kWaitEvent,
  kSyncStream,
  kSyncEvent,
  kSyncDevice,
  kQueryStream,
  kQueryEvent,
  kBeginCapture,
  kEndCapture,
  kHostAccess,  // No call of CUDA's: host code touches memory that the GPU may be using.
  // Nor are these: one thread starts another, or ends, and the other begins, or joins it. Their
  // `event` pairs them, and is none of CUDA's.
  kTellThread,
  kHearThread,
};

constexpr bool Enqueues(Action action) {
  return action >= Action::kLaunch && action <= Action::kWaitEvent;
}
// Whether it enqueues work of its own, rather than only order.
constexpr bool MakesWork(Action action) {
  return action >= Action::kLaunch && action <= Action::kStreamWork;
}
// Whether CUPTI has a record of that work.
constexpr bool MakesOperations(Action action) {
  return action >= Action::kLaunch && action <= Action::kMemset;
}
constexpr bool Synchronizes(Action action) {
  return action >= Action::kSyncStream && action <= Action::kSyncDevice;
}
constexpr bool Queries(Action action) {
  return action == Action::kQueryStream || action == Action::kQueryEvent;
}

constexpr bool NamesEvent(Action action) {
  return action == Action::kRecordEvent || action == Action::kWaitEvent ||
         action == Action::kSyncEvent || action == Action::kQueryEvent;
}

enum class Outcome : std::uint8_t { kSucceeded, kNotReady, kFailed };

// Where a call of a whole program stands to `gpuexpect record --hold`.
enum class Holding : std::uint8_t { kFree, kSkipped, kHeld };

// An outermost runtime or driver call. Timed passes know only its name, thread, times and outcome.
// One with no name stands for a call that an imported trace lacks.
struct Call {
  Name name;
  std::uint32_t thread = 0;
  std::uint32_t context = 0;
  Nanos start = 0;
  Nanos end = 0;
  Action action = Action::kNone;
  Outcome outcome = Outcome::kSucceeded;
  Holding holding = Holding::kFree;
  // cudaMemcpy rather than cudaMemcpyAsync, or a launch under CUDA_LAUNCH_BLOCKING.
  bool blocking_form = false;
  bool captured = false;      // Its stream was building a graph, so nothing ran.
  bool programmatic = false;  // A launch that may start before the previous kernel ends.
  bool programmatic_event =
      false;  // A launch whose `event` lets other kernels start before it ends.
  bool loaded_module = false;
  bool unexplained = false;    // It may have enqueued or waited, and the trace does not say how.
  bool foreign_event = false;  // Another process can record its event.
  bool isolated_pool = false;  // It allocates from a pool that may not add dependencies.
  bool out_of_scope = false;   // Outside the NVTX range that the recording was narrowed to.
  bool begins_scope = false;   // The first call in an occurrence of that range.
  bool helps_scope = false;    // It is in that range only as another thread's helper.
  Index graph = kNone;         // What it launched or uploaded, if that is known.
  Index stream = kNone;
  Index event = kNone;  // Numbered by first use; a launch can name one in its attributes.
  std::uint32_t event_flags = kNone;  // That the event which it records was created with, if known.
  std::shared_ptr<const Stack> stack;

  // Whether the call changed what the GPU does or what the host knows.
  [[nodiscard]] bool TookEffect() const { return outcome == Outcome::kSucceeded && !captured; }
};

// What keeps more blocks of a launch off a multiprocessor.
enum class OccupancyLimit : std::uint8_t { kNone, kRegisters, kSharedMemory, kBlockSize };

// A kernel, copy or memset that ran on the GPU.
struct Op {
  OperationKind kind = OperationKind::kKernel;
  Direction direction = Direction::kUnknown;
  MemoryKind source = MemoryKind::kUnknown;
  MemoryKind destination = MemoryKind::kUnknown;
  OccupancyLimit occupancy_limit = OccupancyLimit::kNone;
  bool local_bytes_known = false;
  bool launches_work = false;  // Its code can launch kernels or graphs, which CUPTI does not trace.
  bool debug_build = false;    // Its code was compiled for a debugger, with nvcc -G.
  std::uint32_t copies = 1;    // How many copies of a batch CUPTI merged into it.
  Index call = kNone;
  Index stream = kNone;
  Index node = kNone;  // In its call's graph, if that is known.
  Name name;           // Kernels: demangled.
  Name compiler;  // The version that made its machine code, such as "13.0.88", if that is known.
  Name code;      // A fingerprint of that code, whatever the kernel's name. Empty if not known.
  Nanos start = 0;
  Nanos end = 0;
  // How long before `start` a programmatic dependent launch was on the GPU, beside the kernel that
  // it depends on. trace/dependent_launches.h has the rule. A file has only the earlier time.
  Nanos head_start = 0;
  std::uint64_t bytes = 0;
  LaunchShape shape;
  KernelResources resources;

  [[nodiscard]] bool CrossesTheLink() const {
    return direction == Direction::kHostToDevice || direction == Direction::kDeviceToHost;
  }
  [[nodiscard]] bool TouchesPageable() const {
    return source == MemoryKind::kPageable || destination == MemoryKind::kPageable;
  }
};

// What the hardware counted for one launch, in one run of the body.
struct LaunchCounters {
  Index op = kNone;
  Index run = 0;
  std::uint64_t instructions = 0;  // One for each warp that executes it.
  std::uint64_t dram_bytes = 0;    // Read and written.
  std::uint64_t l2_bytes = 0;
  std::uint64_t load_sectors = 0;  // Of 32 bytes, for loads from global memory.
  std::uint64_t load_requests = 0;
  std::uint64_t bank_conflicts = 0;
  std::uint64_t shared_wavefronts = 0;  // Cycles of shared memory, the conflicts among them.
  std::uint64_t active_cycles = 0;      // Of an average multiprocessor.
  double achieved_occupancy = 0;
  // The members above that this GPU cannot count: a bit for each of kLaunchCounts, and then one for
  // the occupancy.
  std::uint32_t missing = 0;
};

inline constexpr std::array kLaunchCounts{
    &LaunchCounters::instructions,      &LaunchCounters::dram_bytes,
    &LaunchCounters::l2_bytes,          &LaunchCounters::load_sectors,
    &LaunchCounters::load_requests,     &LaunchCounters::bank_conflicts,
    &LaunchCounters::shared_wavefronts, &LaunchCounters::active_cycles};

// How often warps were found at one source line, for one reason, over all launches of a kernel.
struct SampleCount {
  Name kernel;    // Demangled. For code that is linked on the device, a function.
  Name function;  // The kernel, or a function that it calls without inlining.
  Name file;      // Empty if the code has no line there.
  int line = 0;
  Name stall;  // As the hardware names it, such as "long_scoreboard".
  std::uint64_t count = 0;
};

struct GraphNode {
  Action action = Action::kNone;  // kRecordEvent, kWaitEvent and kWaitValue affect order.
  Index event = kNone;
  // Earlier nodes that have ended, or by a programmatic edge only started, when this one starts.
  std::vector<Index> after_end;
  std::vector<Index> after_start;
  Call captured_by{};  // Only a name and a stack, since it may be older than the pass. Or neither.
};

// Work that a thread enqueued to a stream that was not capturing, while it had a capture open.
struct Escape {
  Call call;    // Only a name and a stack.
  Name kernel;  // Demangled, if the call is a launch.
};

// An executable graph as it was launched, with child graphs spliced in.
struct Graph {
  Index executable = 0;  // Equal for two states of one executable, before and after an update.
  std::vector<GraphNode> nodes;
  std::vector<Escape> escapes{};  // From the captures that made it, whenever those were.
  bool escapes_known = false;
};

enum class Allocator : std::uint8_t { kPlain, kPinned, kManaged, kStreamOrdered, kVirtual };

// A block of memory comes or goes. One call, such as a graph's launch, can make several of these.
struct MemoryChange {
  Index call = kNone;
  Index block = 0;  // Numbered by first use.
  Allocator allocator = Allocator::kPlain;
  bool frees = false;
  bool size_unknown = false;
  std::uint64_t bytes = 0;        // As they were asked for.
  std::uint64_t pool_growth = 0;  // What the block's pool took from the driver to make it.
};

// What Unified Memory did in one pass for the managed memory of one allocating line.
struct Paging {
  Call allocation;  // Only a name and a stack, since it may be older than the pass. Or neither.
  std::uint64_t gpu_faults = 0;
  std::uint64_t migrated_bytes = 0;
};

// The addresses of one allocation. They are this block's until a later one is given them.
struct Block {
  Index call = kNone;  // That allocated it. None for a variable of a module.
  MemoryKind kind = MemoryKind::kDevice;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  Index since = 0;  // The first call that can have used it.
  Name variable{};
};

enum class AccessKind : std::uint8_t { kRead, kWrite, kAtomic, kAllocate, kFree };

// Why it is not known that an access happens, or where.
enum class Unseen : std::uint8_t {
  kNothing,
  kTensorLoad,
  kTensorStore,
  kTexture,
  kSurface,
  kConstant,
  kArray,
  kDeviceLaunch,
  kDeviceHeap,
  kGraphNode,
  kHostFunction,
  kOtherCall,
  kNotPatched,
  kNoRoom,
  kTooScattered,
  kUnfinished,
  kHostInstruction,
  kManyConflicts,
  // A thread may touch the bytes from here until it starts another thread, or ends. With no bytes,
  // that is all pinned and managed memory. Only the work of other threads is held against it.
  kOtherThread,
  kOpenMpWorker,  // The same, for one of those.
  kAnyThread,     // The same, for a thread that stands for all that could not be told apart.
};

// Bytes that a call, or its work, touches in one way.
struct Access {
  Index call = kNone;
  Index op = kNone;    // None for the host, an allocation, a free and the like.
  Index node = kNone;  // In its call's graph, for what is no operation.
  AccessKind kind = AccessKind::kRead;
  Unseen unseen = Unseen::kNothing;  // Otherwise `bytes` are only those that it may touch.
  Name file;                         // Of the device code, if that is known.
  int line = 0;
  std::shared_ptr<const ByteSet> bytes;  // Never empty. Null for "any", if it is unseen.
};

inline bool IsThreadsTouch(const Access& access) {
  return access.unseen == Unseen::kOtherThread || access.unseen == Unseen::kOpenMpWorker ||
         access.unseen == Unseen::kAnyThread;
}

// An NVTX range, cut to the pass.
struct Range {
  Name name;
  Name domain;
  std::uint32_t thread = 0;
  Nanos start = 0;
  Nanos end = 0;
  bool process_wide = false;  // Start/end rather than push/pop.
  bool left_open = false;     // Opened by the body and never closed.
  bool never_opened = false;  // Closed by the body, which had not opened it. It may have no name.
};

enum class StallPlace : std::uint8_t {
  kInCall,
  kPolling,    // `call` is a query that kept saying not-ready.
  kAfterCall,  // In host code; `call` is the last one before, if any.
  kBystander,  // `call` was in progress when the gates opened for another thread.
};

// The body stopped making progress with the gates shut, and the watchdog let it go.
struct Stall {
  Index call = kNone;
  StallPlace place = StallPlace::kInCall;
  Nanos start = 0;
  Nanos released = 0;
  Nanos resumed = 0;
  bool loaded_module = false;
  bool grew_local_memory = false;
  bool queue_full = false;
  // It stalled here again when given several times as long as it first took.
  bool repeated = false;
  Index behind = kNone;       // For a bystander that was blocked for long: the other thread's call.
  bool out_of_scope = false;  // For host code, as for a call.
};

// What a pass can know. trace/evidence.h says which questions need each.
enum class Evidence : std::uint8_t {
  kRecords,      // Of every call and operation that CUPTI traces.
  kWaits,        // No wait can have gone unseen.
  kFirstUse,     // A cold run was the first run of its code.
  kOrder,        // The order that the calls show is real.
  kRanges,       // NVTX ranges and stream names.
  kEnd,          // Without the program's end, what is there can be shown but not checked.
  kAllOrder,     // There is no order but what the calls show.
  kProfiling,    // The machine gave counters and samples, if they were asked for.
  kCounters,     // For every launch, if they were asked for.
  kSamples,      // Likewise.
  kStreamKinds,  // Each stream's kind and handle.
  kModuleLoads,  // Those that CUDA makes by itself too.
  kPriorities,   // Of each stream.
  kPaging,       // Every page fault and migration of managed memory.
  // These also depend on the calls and operations in scope.
  kAllocations,       // Every allocation and free, with its size.
  kKnownCalls,        // What each call did.
  kAllWork,           // No call can have enqueued work that is not in the pass.
  kOnlyHostLaunches,  // No kernel can have launched work from the device.
  kTrivialCalls,      // Every pass has these, such as cudaGetDevice, unless it has that gap.
};

class EvidenceSet {
 public:
  constexpr EvidenceSet() = default;
  constexpr EvidenceSet(std::initializer_list<Evidence> kinds) {
    for (const Evidence kind : kinds) bits_ |= Bit(kind);
  }
  static constexpr EvidenceSet All() {
    EvidenceSet all;
    all.bits_ = (2 * Bit(Evidence::kOnlyHostLaunches)) - 1;
    return all;
  }

  [[nodiscard]] constexpr bool Contains(Evidence kind) const { return (bits_ & Bit(kind)) != 0; }
  constexpr void Add(Evidence kind) { bits_ |= Bit(kind); }
  constexpr void Remove(Evidence kind) { bits_ &= ~Bit(kind); }

 private:
  static constexpr std::uint32_t Bit(Evidence kind) { return 1U << static_cast<unsigned>(kind); }

  std::uint32_t bits_ = 0;
};

// Why a pass lacks evidence that its kind of pass usually has.
struct Gap {
  Evidence kind = Evidence::kRecords;
  std::string reason;
};

enum class PassKind : std::uint8_t {
  kHeld,
  kQueueCheck,  // Held again without GPU tracing, which itself takes room in the launch queue.
  kTimed,
  kProgram,  // A whole process, with the calls of a held pass and the times of a timed one.
  kMemory,   // Its calls are followed with nothing held, since caches and pools grow behind gates.
  kRaces,    // A whole process with its accesses, the calls that order them, and no GPU times.
};

// The state of the machine around a timed pass. Zero means "not measured".
struct Conditions {
  Nanos host_time = 0;        // From entering the body to leaving it.
  Nanos run_time = 0;         // From entering the body until the device is idle after it.
  bool preempted = false;     // The system took a CPU core from the process in the body.
  std::uint32_t gpu_mhz = 0;  // The mean clock rate of a multiprocessor during the pass.
  bool throttled = false;  // The GPU's clock was low, and did not recover in the time it was given.
  // From gpuexpect's own reference kernel, launched just before the body.
  Nanos reference_launch = 0;  // Host time inside one launch call.
  Nanos reference_delay = 0;   // From the end of that call to the kernel's start on an idle GPU.
  Nanos empty_kernel = 0;      // How long it runs when it does nothing.
  // How long gpuexpect's own copies of pinned memory take, each alone and both at once.
  Nanos reference_upload = 0;
  Nanos reference_download = 0;
  Nanos reference_duplex = 0;
};

// Taken as an occurrence of the range given to `gpuexpect record --each` opens.
struct StepCalibration {
  Nanos end = 0;
  Conditions conditions;
};

// One run of the body.
struct Pass {
  PassKind kind = PassKind::kTimed;
  // What its maker collects. A pass has no other evidence, and a gap takes one of these away.
  EvidenceSet collected;
  // Whether `counters` and `samples` were asked for. A held pass has them from runs of their own.
  bool counted = false;
  bool sampled = false;
  Conditions conditions;
  std::vector<Thread> threads;  // By their number in calls and ranges. Empty if not known.
  std::vector<Stream> streams;  // In order of first use.
  // If the pass uses the legacy default stream, the others that exist and that it does not use.
  std::vector<Stream> unused_streams;
  std::vector<Graph> graphs;
  std::vector<Call> calls;  // In order of entry.
  std::vector<Op> ops;      // In submission order: by call, graph node and start.
  std::vector<Range> ranges;
  std::vector<Stall> stalls;
  std::vector<MemoryChange> memory;  // In the order that their calls returned.
  std::vector<Paging> paging;
  std::vector<LaunchCounters> counters;
  std::vector<SampleCount> samples;
  std::vector<StepCalibration> calibrations;  // In order.
  std::vector<Block> blocks;                  // Sorted by `since`.
  std::vector<Access> accesses;
  std::vector<Gap> gaps;

  [[nodiscard]] bool InScope(const Op& op) const { return !calls[op.call].out_of_scope; }
};

struct Device {
  std::string model;
  int driver_version = 0;  // As cuDriverGetVersion gives it: 13000 is CUDA 13.0.
  int cupti_version = 0;
  int compute_capability = 0;  // 90 is 9.0. Zero if it is not known.
  std::string card{};          // A fingerprint of its UUID. Empty if it is not known.
};

struct Trace {  // NOLINT(misc-no-recursion): the other steps have none of their own.
  Device device;
  bool cold = false;
  std::vector<Pass> passes;
  bool made_here = false;  // By Record in this process, which no file says.
  // If this stands for a program's usual step: the steps that may do more. No file has them.
  std::vector<Trace> other_steps{};
  // What its test says that the kernels do, and the GPU's limit for that. No file has these either.
  std::vector<DeclaredWork> declared{};
  double peak_bytes_per_second = 0;
};

}  // namespace gpuexpect::detail
