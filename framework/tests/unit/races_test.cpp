// Races in handwritten and random passes, and the command on saved traces.
#include "report/races.h"

#include <bitset>
#include <numeric>
#include <random>

#include "formats/trace_file.h"
#include "support/approved.h"
#include "support/baselines.h"
#include "support/planted_races.h"
#include "support/program.h"

namespace gpuexpect::detail {
namespace {

using testing::AllOf;
using testing::Not;

constexpr AccessKind kRead = AccessKind::kRead;
constexpr AccessKind kWrite = AccessKind::kWrite;

// For the last call, and its last operation if it has one.
Access& AddAccess(Pass& pass, AccessKind kind, const ByteSet& bytes,
                  Unseen unseen = Unseen::kNothing) {
  Access& access = pass.accesses.emplace_back();
  access.call = SizeOf(pass.calls) - 1;
  if (!pass.ops.empty() && pass.ops.back().call == access.call) access.op = SizeOf(pass.ops) - 1;
  access.kind = kind;
  access.unseen = unseen;
  if (!bytes.empty()) access.bytes = std::make_shared<ByteSet>(bytes);
  return access;
}

TEST(ByteSets, AgreeWithBitmaps) {
  constexpr unsigned kSpace = 600;
  using Bits = std::bitset<kSpace>;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto make = [&] {
    std::vector<ByteRange> ranges;
    for (auto patterns = 1 + (random() % 3); patterns > 0; --patterns) {
      const std::uint64_t length = 1 + (random() % 3);
      const std::uint64_t stride = 1 + (random() % 23);
      for (std::uint64_t at = random() % 300, left = random() % 13; left > 0; --left, at += stride)
        ranges.push_back({at, at + length});
    }
    Bits bits;
    for (const ByteRange range : ranges) {
      for (std::uint64_t at = range.begin; at < range.end; ++at) bits.set(at);
    }
    return std::pair(SetOf(ranges), bits);
  };
  const auto bits_of = [](const ByteSet& set) {
    Bits bits;
    for (auto next = FirstFrom(set, 0); next; next = FirstFrom(set, next->begin + 1))
      bits.set(next->begin);
    return bits;
  };
  for (int round = 0; round < 5000; ++round) {
    const auto [a, a_bits] = make();
    const auto [b, b_bits] = make();
    ASSERT_EQ(bits_of(a), a_bits);
    const std::uint64_t begin = random() % 300;
    const std::uint64_t length = 1 + (random() % 200);
    ASSERT_EQ(bits_of(Clipped(a, {begin, begin + length})),
              a_bits & (~Bits() >> (kSpace - length) << begin));
    ASSERT_EQ(FirstCommon(a, b).value_or(ByteRange{kSpace, 0}).begin,
              (a_bits & b_bits)._Find_first());
  }
}

using planted::Does;

void AddCall(const planted::Step& step, Program& p) {
  if (step.does == Does::kKernel) p.Launch("touch", step.stream);
  if (step.does == Does::kCopy) p.Upload(step.stream);
  if (step.does == Does::kMemset) p.Memset(step.stream);
  if (step.does == Does::kHost) p.Call("host code", Action::kHostAccess);
  if (step.does == Does::kAllocate) p.Call("cudaMallocAsync", Action::kStreamWork, step.stream);
  if (step.does == Does::kFree) p.Call("cudaFreeAsync", Action::kStreamWork, step.stream);
  if (step.does == Does::kRecord) p.Record(step.event, step.stream);
  if (step.does == Does::kWait) p.Wait(step.stream, step.event);
  if (step.does == Does::kSyncStream) p.Sync(step.stream);
  if (step.does == Does::kSyncEvent) p.SyncEvent(step.event);
  if (step.does == Does::kSyncDevice) p.SyncDevice();
}

Pass PassOf(const planted::Steps& steps) {
  Program p;
  p.pass.kind = PassKind::kRaces;
  for (const StreamKind kind : planted::kStreams) p.AddStream("", kind);
  const auto start_of = [](planted::Memory memory) {
    return (std::uint64_t{static_cast<unsigned>(memory)} + 1) * planted::kMemoryBytes;
  };
  for (const planted::Step& step : steps) {
    AddCall(step, p);
    const Index call = SizeOf(p.pass.calls) - 1;
    if (step.does == Does::kAllocate) {
      p.pass.blocks.push_back({call, MemoryKind::kDevice, start_of(planted::Memory::kPool),
                               planted::kMemoryBytes, call});
    }
    for (const planted::Pattern& pattern : step.patterns) {
      ByteSetBuilder bytes;
      for (std::uint64_t at = 0; at < pattern.count; ++at) {
        const std::uint64_t begin =
            start_of(pattern.memory) + pattern.offset + (at * pattern.stride);
        bytes.Add({begin, begin + pattern.size});
      }
      AddAccess(p.pass, pattern.kind, bytes.Take());
    }
  }
  return std::move(p.pass);
}

TEST(RandomRaces, AgreeWithTheReference) {
  constexpr unsigned kPrograms = 10'000;
  unsigned clean = 0;
  for (unsigned seed = 1; seed <= kPrograms; ++seed) {
    const planted::Steps steps = planted::RandomSteps(seed);
    std::vector<unsigned> step_of_call(steps.size());
    std::iota(step_of_call.begin(), step_of_call.end(), 0);
    const planted::Pairs expected = planted::RacesByReference(steps);
    ASSERT_EQ(planted::RacesByGpuexpect(PassOf(steps), step_of_call), expected) << "seed " << seed;
    clean += expected.empty() ? 1 : 0;
  }
  EXPECT_GT(clean, kPrograms / 10);
  EXPECT_LT(clean, kPrograms * 9 / 10);
}

class RaceReport : public ProgramTest {
 protected:
  static constexpr std::uint64_t kData = 0x1000;

  RaceReport() {
    p_.pass.kind = PassKind::kRaces;
    p_.Call("cudaMalloc");
    p_.pass.blocks.push_back({0, MemoryKind::kDevice, kData, 1024, 0});
  }

  Access& Kernel(const char* name, Index stream, AccessKind kind, std::uint64_t offset = 0) {
    return AddAccess(p_.Launch(name, stream).pass, kind, {{kData + offset, 8}});
  }

  // The output, after "exit N: ".
  std::string Judged(std::vector<std::string> options = {}) {
    SaveTrace({{}, true, {p_.pass}}, trace_);
    options.insert(options.begin(), {"races", trace_});
    const CommandResult result = Gpuexpect(options);
    return "exit " + std::to_string(result.status) + ": " + result.output;
  }

  WithoutSettings without_settings_;
  TemporaryFolder folder_;
  const std::string trace_ = folder_ / "run.json";
  const std::string known_ = folder_ / "known.json";
};

TEST_F(RaceReport, NamesBothAccessesTheMemoryAndTheWait) {
  Access& write = Kernel("produce", a_, kWrite, 16);
  write.file = Name("src/kernels.cu");
  write.line = 12;
  p_.Record(0, a_);
  Kernel("consume", b_, kRead, 20);
  EXPECT_EQ(
      Judged(),
      R"(exit 1: RACE on 4 bytes at offset 20 in the 1 KiB from cudaMalloc at user.cu:1 in Run()
  first:  kernel produce on stream "A" at user.cu:2 in Run()
          writes it at kernels.cu:12
  second: kernel consume on stream "B" at user.cu:4 in Run()
          reads it
  cudaEventRecord at user.cu:3 in Run() marks the first, but stream "B" never waits for that event.
  Add a cudaStreamWaitEvent before the second.

gpuexpect races: 1 race in 2 operations on 2 streams
)");
}

TEST_F(RaceReport, ALoopIsReportedOnce) {
  for (int round = 0; round < 50; ++round) {
    Kernel("produce", a_, kWrite);
    p_.Under({}, 7);
    Kernel("consume", b_, kRead);
    p_.Under({}, 8);
  }
  EXPECT_THAT(Judged(), Says("exit 1", "1 race in 100 operations"));
}

TEST_F(RaceReport, AWaitBeforeItsRecordIsNamedThoughTheConsumerCameFirst) {
  p_.Wait(b_, 0);
  Kernel("consume", b_, kRead);
  Kernel("produce", a_, kWrite);
  p_.Record(0, a_);
  EXPECT_THAT(Judged(), Says("exit 1", "The wait came before the record"));
}

TEST_F(RaceReport, UnseenWorkIsAnObstacleOnlyBesideUnorderedWork) {
  AddAccess(p_.Launch("gemm", a_).pass, kWrite, {}, Unseen::kTensorStore);
  Kernel("after", a_, kWrite);
  EXPECT_THAT(Judged(), Says("exit 0", "no race in"));
  Kernel("beside", b_, kRead, 512);
  EXPECT_THAT(Judged(), Says("exit 2", "CANNOT JUDGE: the kernel has a tensor copy", "kernel gemm",
                             "kernel beside"));
  EXPECT_THAT(Judged({"--known", known_, "--update"}), Says("exit 2", "added 0 entries"));
  WriteFile(known_, R"({"format": "gpuexpect known races", "version": 1, "races": [
      {"first": "kernel gemm in *", "second": "*", "memory": "*", "unjudged": true}]})");
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 0", "1 known"));
  AddAccess(p_.Launch("gemm", c_).pass, kWrite, {{kData, 1}});
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 1", "1 race"));
}

TEST_F(RaceReport, UnseenWorkThatComesSecondCountsToo) {
  Kernel("before", b_, kRead);
  AddAccess(p_.Launch("gemm", a_).pass, kRead, {}, Unseen::kTensorLoad);
  EXPECT_THAT(Judged(), Says("exit 0"));
  AddAccess(p_.Launch("parent", a_).pass, kWrite, {}, Unseen::kDeviceLaunch);
  EXPECT_THAT(Judged(), Says("exit 2", "launch kernels or graphs from the device"));
}

TEST_F(RaceReport, AnOrderInsideAKernelCannotBeJudged) {
  Kernel("produce", a_, kWrite);
  Kernel("consume", a_, kRead);
  p_.call().programmatic = true;
  EXPECT_THAT(Judged(), AllOf(Says("exit 2", "programmatic dependency"), Not(Says("RACE"))));
}

TEST_F(RaceReport, AWaitForAValueMayOrderWorkThatIsSubmittedLater) {
  p_.Call("cuStreamWaitValue32", Action::kWaitValue, b_);
  Kernel("consume", b_, kRead);
  Kernel("produce", a_, kWrite);
  EXPECT_THAT(Judged(), AllOf(Says("exit 2", "cuStreamWaitValue32"), Not(Says("RACE"))));
}

TEST_F(RaceReport, AnotherThreadsWaitCountsOnlyIfItIsPassedOn) {
  Kernel("produce", a_, kWrite);
  p_.Sync(a_).Call("host code", Action::kTellThread, kNone, 5);
  p_.OnThread(1).Call("host code", Action::kHearThread, kNone, 5);
  Kernel("consume", b_, kRead);
  EXPECT_THAT(Judged(), Says("exit 0"));
  p_.OnThread(2);
  Kernel("consume", c_, kRead);
  EXPECT_THAT(Judged(), Says("exit 2", "how the host threads coordinate"));
}

TEST_F(RaceReport, AHostFunctionMayHaveToldTheHost) {
  Kernel("produce", a_, kWrite);
  AddAccess(p_.Call("host code", Action::kHostAccess).pass, kRead, {{kData, 1}});
  EXPECT_THAT(Judged(), Says("exit 1", "synchronize with stream \"A\""));
  p_.pass.accesses.pop_back();
  p_.Call("cudaLaunchHostFunc", Action::kHostFunction, a_);
  AddAccess(p_.Call("host code", Action::kHostAccess).pass, kRead, {{kData, 1}});
  EXPECT_THAT(Judged(), Says("exit 2", "a host function may have told the host"));
}

TEST_F(RaceReport, AKnownRaceOfTheHostsCannotHideALaterOne) {
  Kernel("produce", a_, kWrite);
  AddAccess(p_.Call("host code", Action::kHostAccess).pass, kRead, {{kData, 1}});
  AddAccess(p_.Call("host code", Action::kHostAccess).pass, kWrite, {{kData, 8}},
            Unseen::kManyConflicts);
  EXPECT_THAT(Judged(), AllOf(Says("exit 1"), Not(Says("CANNOT JUDGE"))));
  EXPECT_THAT(Judged({"--known", known_, "--update"}), Says("exit 2", "added 1 entry", "so often"));
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 2", "so often"));
}

class SharingThreads : public RaceReport {
 protected:
  SharingThreads() { p_.pass.blocks[0].kind = MemoryKind::kPinned; }

  void Touch(std::uint32_t thread, const ByteSet& bytes = {{kData, 8}},
             Unseen why = Unseen::kOtherThread) {
    AddAccess(p_.OnThread(thread).Call("host code", Action::kHostAccess).pass, kWrite, bytes, why);
    p_.OnThread(0);
  }
  void Link(std::uint32_t from, std::uint32_t to) {
    const Index link = SizeOf(p_.pass.calls);
    p_.OnThread(from).Call("host code", Action::kTellThread, kNone, link);
    p_.OnThread(to).Call("host code", Action::kHearThread, kNone, link).OnThread(0);
  }
};

TEST_F(SharingThreads, ATouchAfterAnotherThreadsWaitNeedsALinkFromThat) {
  Touch(0);
  Kernel("produce", a_, kWrite);
  Link(0, 1);
  p_.Sync(a_);
  Link(0, 2);
  Link(2, 3);
  Touch(3);
  Touch(1, {{kData + 8, 8}});
  EXPECT_THAT(Judged(), Says("exit 0"));
  Touch(1);
  EXPECT_THAT(Judged(), Says("exit 2", "A lock or a queue", "kernel produce", R"("unjudged")"));
}

TEST_F(SharingThreads, ATouchBeforeAnotherThreadsLaunchNeedsALinkToThat) {
  Touch(1);
  Link(1, 0);
  Kernel("consume", a_, kRead);
  EXPECT_THAT(Judged(), Says("exit 0"));
  p_.pass.calls[p_.pass.accesses[0].call].thread = 2;
  EXPECT_THAT(Judged(), Says("exit 2", "kernel consume"));
}

TEST_F(SharingThreads, ATouchOfAnyBytesIsNotHeldAgainstDeviceMemory) {
  Touch(1, {}, Unseen::kAnyThread);
  Kernel("consume", a_, kRead);
  EXPECT_THAT(Judged(), Says("exit 2", "no memory protection keys"));
  p_.pass.blocks[0].kind = MemoryKind::kDevice;
  EXPECT_THAT(Judged(), Says("exit 0"));
}

TEST_F(SharingThreads, OpenMpsWorkersAreInOrderWithCallsOutsideAParallelRegion) {
  Touch(1, {}, Unseen::kOpenMpWorker);
  Kernel("consume", a_, kRead);
  EXPECT_THAT(Judged(), Says("exit 0"));
  p_.Sync(a_).Under({{"", 0, "GOMP_parallel", "libgomp.so.1", 0}});
  EXPECT_THAT(Judged(), Says("exit 2", "OpenMP parallel region"));
}

TEST_F(RaceReport, MissingEvidenceNeverPasses) {
  EXPECT_THAT(Judged(), Says("exit 2", "no work on a GPU"));
  Kernel("produce", a_, kWrite);
  EXPECT_THAT(Judged(), Says("exit 0"));
  p_.pass.gaps.push_back({Evidence::kEnd, "the program died"});
  EXPECT_THAT(Judged(), Says("exit 2", "CANNOT JUDGE: the program died"));
  Kernel("consume", b_, kRead);
  EXPECT_THAT(Judged(), Says("exit 1", "RACE", "the program died"));
  p_.Call("cudaNewThingAsync");
  EXPECT_THAT(Judged(), AllOf(Says("exit 2", "cudaNewThingAsync"), Not(Says("RACE"))));
}

TEST_F(RaceReport, KnownOnesPassAndKeepTheirReasons) {
  Kernel("await", a_, kRead);
  Kernel("raise", b_, kWrite);
  EXPECT_THAT(Judged({"--known", known_, "--update"}), Says("exit 0", "added 1 entry"));
  std::string file = ReadFile(known_);
  ExpectApproved(file);
  WriteFile(known_, file.replace(file.find(R"("")"), 2, R"("a flag")"));
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 0", "no new race", "1 known"));
  Kernel("other", c_, kWrite);
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 1", "2 races"));
  EXPECT_THAT(Judged({"--known", known_, "--update"}), Says("added 2 entries"));
  EXPECT_THAT(ReadFile(known_), Says("a flag"));
  WriteFile(known_,
            R"({"format": "gpuexpect known races", "version": 1, "races": [{"frist": ""}]})");
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 2", "frist"));
}

TEST_F(RaceReport, ARaceInOneTraceOutweighsAGapInAnother) {
  const std::string idle = folder_ / "idle.json";
  SaveTrace({{}, true, {p_.pass}}, idle);
  EXPECT_EQ(Gpuexpect({"races", idle}).status, 2);
  Kernel("produce", a_, kWrite);
  Kernel("consume", b_, kRead);
  EXPECT_THAT(Judged({idle}), Says("exit 1"));
  EXPECT_EQ(Gpuexpect({"races", idle, trace_}).status, 1);
}

TEST_F(RaceReport, AKnownOneDoesNotExcuseAnotherCallSite) {
  Kernel("await", a_, kRead);
  Kernel("raise", b_, kWrite);
  Judged({"--known", known_, "--update"});
  Kernel("raise", b_, kWrite);
  ExpectNextApproved(Judged({"--known", known_}));
  ExpectNextApproved(Judged({"--known", known_, "--update"}));
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 0"));
}

class RaceOfOperators : public RaceReport {
 protected:
  // The program is one race between two launches of that operator.
  void RaceIn(const std::string& function, const std::string& functor) {
    p_.pass.accesses.clear();
    const std::string kernel =
        "void at::native::vectorized_elementwise_kernel<4, at::native::" + functor +
        ", std::array<char*, 2ul> >(int)";
    for (const Index stream : {a_, b_}) {
      Kernel(kernel.c_str(), stream, kWrite);
      p_.call().stack =
          std::make_shared<const Stack>(Stack{{"layers.py", 3, function, kPythonModule, 0}});
    }
  }
};

TEST_F(RaceOfOperators, KnownOneNamesItsClassAndItsOperator) {
  RaceIn("mine.Counter.forward", "CUDAFunctorOnSelf_add<float>");
  ExpectApproved(Judged({"--known", known_, "--update"}));
  RaceIn("mine.Counter.forward", "CUDAFunctorOnSelf_add<c10::Half>");
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 0"));
  RaceIn("mine.Decoder.forward", "CUDAFunctorOnSelf_add<float>");
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 1"));
  RaceIn("mine.Counter.forward",
         "exp_kernel_cuda(at::TensorIteratorBase&)::{lambda()#2}::operator()() "
         "const::{lambda(float)#1}");
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 1"));
}

TEST_F(RaceOfOperators, UpdateNarrowsAnEntryWithShortNames) {
  WriteFile(known_, R"({"format": "gpuexpect known races", "version": 1, "races": [
      {"first": "kernel at::native::vectorized_elementwise_kernel in forward",
       "second": "kernel at::native::vectorized_elementwise_kernel in forward",
       "memory": "cudaMalloc in Run", "reason": "a counter"},
      {"first": "kernel spin in *", "second": "*", "memory": "*", "reason": "a flag"}]})");
  RaceIn("mine.Counter.forward", "neg_kernel_cuda(at::TensorIteratorBase&)::{lambda()#2}");
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 0"));
  EXPECT_THAT(Judged({"--known", known_, "--update"}), Says("exit 0"));
  ExpectApproved(ReadFile(known_));
  RaceIn("mine.Decoder.forward", "FillFunctor<float>");
  EXPECT_THAT(Judged({"--known", known_}), Says("exit 1"));
}

TEST_F(RaceReport, ThePageDrawsEachAndKeepsNamesAsText) {
  Kernel("<script>", a_, kWrite);
  p_.Record(0, a_);
  Kernel("consume", b_, kRead);
  Judged();
  const std::string page = folder_ / "run.html";
  EXPECT_EQ(Gpuexpect({"report", trace_, "-o", page}).status, 0);
  EXPECT_THAT(ReadFile(page),
              AllOf(Says("1 race in", R"(class="box racing">consume)", "cudaEventRecord, event 1"),
                    Not(Says("<script>"))));
  EXPECT_THAT(Gpuexpect({"report", trace_, "-o", folder_ / "run.md"}).output, Says("in HTML"));
}

TEST_F(RaceReport, EachKindOfTraceHasItsOwnCommand) {
  Kernel("produce", a_, kWrite);
  Judged();
  EXPECT_THAT(Gpuexpect({"check", trace_, "--async"}).output,
              Says("only `gpuexpect races` can judge"));
  EXPECT_THAT(Gpuexpect({"races", SOURCE_FOLDER "/recordings/pipeline.json"}).output,
              Says("does not say which bytes"));
  EXPECT_THAT(Gpuexpect({"races"}).output, Says("either a program"));
}

TEST_F(RaceReport, ADamagedSetOfBytesIsRefused) {
  Kernel("produce", a_, kWrite);
  Judged();
  const std::string whole = ReadFile(trace_);
  for (const auto& [set, problem] : {std::pair("[]", "one run or more"),
                                     {"[1,0,0,1]", "no bytes"},
                                     {"[1,4,4,2]", "more than the length"},
                                     {"[1,4,4611686018427387904,9]", "beyond the last address"}}) {
    WriteFile(trace_, std::string(whole).replace(whole.find("[4096,8,0,1]"), 12, set));
    EXPECT_THAT(Gpuexpect({"races", trace_}).output, Says("byte_sets", problem));
  }
}

}  // namespace
}  // namespace gpuexpect::detail
