// `gpuexpect races` on programs that know nothing of it.

#include "formats/import/load_trace.h"
#include "support/baselines.h"
#include "support/planted_races.h"

namespace {

using testing::AllOf;
using testing::Not;
using Words = std::vector<std::string>;

class Racing : public testing::Test {
 protected:
  // The output, after "exit N: ".
  static std::string Run(const Words& program, Words options = {}) {
    options.insert(options.begin(), "races");
    options.emplace_back("--");
    options.insert(options.end(), program.begin(), program.end());
    const CommandResult result = Gpuexpect(options);
    return "exit " + std::to_string(result.status) + ": " + result.output;
  }

  // Returns what is said of the faulty forms.
  static std::string FaultyButNotFixed(Words cases) {
    cases.insert(cases.begin(), {RACER, "fixed"});
    EXPECT_THAT(Run(cases), Says("exit 0", "every case ran", "no race in"));
    cases[1] = "faulty";
    std::string faulty = Run(cases);
    EXPECT_THAT(faulty, Says("every case ran"));
    return faulty;
  }

  WithoutSettings without_settings_;
  TemporaryFolder folder_;
};

GPU_TEST_F(Racing, WrongOrderIsExplained) {
  EXPECT_THAT(
      FaultyButNotFixed({"WaitBeforeRecord", "RecordReplaced", "StagedUpload",
                         "MemsetOnOtherStream", "NeverJoined", "FreeOnWrongStream",
                         "SharedVariable", "PerThreadStreams"}),
      Says("exit 1", "races: 8 races in", "The wait came before the record",
           "The record was replaced", "A plain copy from pageable memory",
           "8 bytes at offset 20 in the 4 KiB from cudaMalloc", "in racer::NeverJoined()",
           "frees it", "of the variable racer::shared_counter", "on stream \"b\"",
           "the per-thread default stream", "writes it at racer.cu:8", "reads it at racer.cu:11"));
}

GPU_TEST_F(Racing, GraphsAreFollowedNodeByNode) {
  EXPECT_THAT(FaultyButNotFixed(
                  {"GraphBranches", "GraphCopyAndMemset", "GraphFreesTooSoon", "GraphCopyChanged"}),
              Says("exit 1", "races: 5 races in", "They are in one graph", "4 bytes at offset 204 ",
                   "4 bytes at offset 108 ", "frees it"));
}

GPU_TEST_F(Racing, GraphsAreFollowedAfterTheirSourceIsDestroyed) {
  EXPECT_THAT(FaultyButNotFixed(
                  {"DestroyGraphs", "GraphBranches", "GraphCopyAndMemset", "GraphFreesTooSoon"}),
              Says("exit 1", "races: 4 races in", "They are in one graph", "4 bytes at offset 204 ",
                   "4 bytes at offset 108 ", "frees it"));
}

GPU_TEST_F(Racing, ARaceInsideAGraphIsFoundThoughLaterKernelsFollowBoth) {
  EXPECT_THAT(FaultyButNotFixed({"GraphDiamond"}),
              Says("exit 1", "races: 1 race in", "racer::produce", "racer::consume"));
}

GPU_TEST_F(Racing, EachKernelOfEachLaunchOfAGraphHasItsOwnAccesses) {
  namespace detail = ge::detail;
  const std::string path = folder_ / "run.json";
  EXPECT_THAT(Run({RACER, "fixed", "GraphLaunchedOften"}, {"-o", path}), Says("exit 0"));
  const detail::Pass pass = detail::LoadTrace(path).passes.at(0);
  std::vector<std::uint64_t> expected;
  std::vector<std::uint64_t> seen(pass.ops.size());
  expected.reserve(pass.ops.size());
  for (const detail::Op& op : pass.ops) expected.push_back(op.shape.block[0] * sizeof(int));
  for (const detail::Access& access : pass.accesses) {
    if (access.op != detail::kNone && pass.ops[access.op].kind == ge::OperationKind::kKernel)
      seen[access.op] += access.bytes->front().length;
  }
  EXPECT_GE(seen.size(), 30U * 40);
  EXPECT_EQ(seen, expected);
}

GPU_TEST_F(Racing, AreExactToTheByte) {
  EXPECT_THAT(FaultyButNotFixed({"Interleaved", "ThroughPointer", "AsyncLoad", "UnusedMember",
                                 "CopyIn3d", "MemsetOfWords"}),
              Says("exit 1", "races: 6 races in", "1 byte at offset 2 ", "offset 77 ",
                   "offset 127 ", "offset 7 ", "offset 583 ", "offset 39 "));
}

GPU_TEST_F(Racing, TheBytesThatAreSeenAreThoseThatWereWritten) {
  namespace detail = ge::detail;
  const std::string path = folder_ / "run.json";
  const std::string output = Run({RACER, "fixed", "Scattered"}, {"-o", path});
  const std::string written =
      output.substr(output.find('[') + 1, output.find(']') - output.find('[') - 1);
  const detail::Pass pass = detail::LoadTrace(path).passes.at(0);
  const detail::Block block = *std::find_if(pass.blocks.begin(), pass.blocks.end(),
                                            [&](auto& one) { return one.bytes == written.size(); });
  std::string seen(block.bytes, '0');
  for (const detail::Access& access : pass.accesses) {
    if (access.op == detail::kNone || access.kind != detail::AccessKind::kWrite ||
        pass.ops[access.op].kind != ge::OperationKind::kKernel)
      continue;
    for (auto next = FirstFrom(*access.bytes, 0); next;
         next = FirstFrom(*access.bytes, next->begin + 1))
      seen.at(next->begin - block.address) = '1';
  }
  EXPECT_GT(std::count(written.begin(), written.end(), '1'), 10'000);
  EXPECT_TRUE(seen == written);
}

GPU_TEST_F(Racing, BulkCopiesAndTensorLoadsAreExactToo) {
  EXPECT_THAT(FaultyButNotFixed({"BulkLoad", "BulkStore", "TensorLoad"}),
              Says("exit 1", "races: 3 races in", "1 byte at offset 703 "));
}

GPU_TEST_F(Racing, WhatCannotBeSeenIsNamed) {
  EXPECT_THAT(FaultyButNotFixed({"TensorStore", "Constant", "Texture", "HostFunction"}),
              Says("exit 2", "4 things that cannot be judged", "tensor copy (TMA) to global memory",
                   "__constant__", "texture object", "a host function touches"));
}

GPU_TEST_F(Racing, HostsAccessesAreFound) {
  EXPECT_THAT(
      FaultyButNotFixed({"DownloadReadEarly", "SourceRewritten", "BatchSourceRewritten",
                         "ManagedTouched", "ManagedSetAndRead", "ManagedVariable",
                         "RegisteredRewritten", "SystemCall", "OwnSignalHandler"}),
      Says("exit 1", "races: 9 races in", "host code at host_cases.cu:", "4 bytes at offset 40 ",
           "from cudaMallocManaged", "from cudaHostRegister", "The host does not wait"));
}

GPU_TEST_F(Racing, ThreadsThatShareHostMemoryWithNoOrderCannotBeJudged) {
  EXPECT_THAT(FaultyButNotFixed({"ConsumerOnlySleeps", "ProducerIsNotJoined",
                                 "ThreadsWithBuffersOfTheirOwn", "OpenMp"}),
              Says("exit 2", "3 things that cannot be judged", "host code at thread_cases.cpp:",
                   "A lock or a queue", "OpenMP parallel region"));
}

GPU_TEST_F(Racing, ChildProcessesRunAndTheParentIsStillWatched) {
  EXPECT_THAT(FaultyButNotFixed({"StartsChildren"}), Says("exit 1", "races: 1 race in"));
}

GPU_TEST_F(Racing, AChildThatExitsLeavesTheParentsQueuesAlone) {
  EXPECT_THAT(Run({RACER, "fixed", "LaunchesAfterAChildExits"}), Says("exit 0", "no race in"));
}

GPU_TEST_F(Racing, ARaceBeforeAnExecIsFound) {
  EXPECT_THAT(FaultyButNotFixed({"ExecFails", "NeverJoined", "ExecsItself"}),
              Says("exit 1", "races: 1 race in", "== trace.exec1.json", "no race in"));
}

GPU_TEST_F(Racing, RecordKeepsTheWholeTraceBeforeAnExecToo) {
  const CommandResult result = Gpuexpect({"record", "-o", folder_ / "run.json", "--", RACER,
                                          "fixed", "ExecFails", "NeverJoined", "ExecsItself"});
  ASSERT_EQ(result.status, 0) << result.output;
  for (const char* name : {"run.json", "run.exec1.json"}) {
    const ge::Recording run = ge::Recording::Load(folder_ / name);
    EXPECT_THAT(run, ge::Count(ge::Kernels("*produce"), 1)) << name;
  }
}

GPU_TEST_F(Racing, AProgramWithAddressSanitizerFailsOnlyForItsOwnLeak) {
  const CommandResult plain = RunCommand({SANITIZED_RACER});
  ASSERT_EQ(plain.status, 0) << plain.output;
  EXPECT_THAT(Run({SANITIZED_RACER}), AllOf(Says("exit 0", "no race in"), Not(Says("Sanitizer"))));
  EXPECT_THAT(Run({SANITIZED_RACER, "leak"}),
              Says("exit 1", "12345 byte(s) leaked in 1 allocation"));
}

GPU_TEST_F(Racing, AKnownRaceCannotHideALaterOne) {
  const Words program{RACER, "faulty", "SourceRewritten"};
  EXPECT_THAT(Run(program, {"--known", folder_ / "known.json", "--update"}),
              Says("exit 2", "added 1 entry", "raced with this work so often"));
}

GPU_TEST_F(Racing, MappedMemoryIsFollowedUnlessItHasTwoAddresses) {
  EXPECT_THAT(FaultyButNotFixed({"Mapped", "DriversOwnMemory"}),
              Says("exit 1", "from cuMemMap", "cuMemMap gives a block a second address"));
}

GPU_TEST_F(Racing, LibrariesOnSeveralStreams) {
  EXPECT_THAT(FaultyButNotFixed({"Blas", "Fft", "Sort"}),
              Says("exit 1", "inside cublasSgemm", "inside cufft", "inside cub::"));
}

GPU_TEST_F(Racing, HalfPrecisionBlasOnSeveralStreamsHasTensorStores) {
  EXPECT_THAT(Run({RACER, "fixed", "HalfBlas"}),
              Says("exit 2", "no race found", "tensor copy (TMA) to global memory"));
}

GPU_TEST_F(Racing, AnIntendedOneGoesInTheFileAndTheTraceIsJudgedAgain) {
  const std::string known = folder_ / "known.json";
  const std::string trace = folder_ / "run.json";
  const Words flag{RACER, "faulty", "Flag"};
  EXPECT_THAT(Run(flag, {"--known", known, "--update", "-o", trace}),
              Says("exit 0", "added 1 entry"));
  EXPECT_THAT(Run(flag, {"--known", known}), Says("exit 0", "no new race", "1 known"));
  EXPECT_THAT(Gpuexpect({"races", trace}).output, Says("RACE", "await_flag", "raise_flag"));
}

GPU_TEST_F(Racing, RandomProgramsAgreeWithTheReference) {
  namespace detail = ge::detail;
  constexpr unsigned kFirstSeed = 20001;
  constexpr unsigned kPrograms = 500;
  const std::string path = folder_ / "run.json";
  ASSERT_THAT(
      Run({RANDOM_RACER, std::to_string(kFirstSeed), std::to_string(kPrograms)}, {"-o", path}),
      AllOf(Says("exit 1"), Not(Says("FAILED"))));
  detail::Pass pass = detail::LoadTrace(path).passes.at(0);
  EXPECT_TRUE(pass.gaps.empty());

  planted::Steps steps;
  planted::Pairs expected;
  for (unsigned seed = kFirstSeed; seed < kFirstSeed + kPrograms; ++seed) {
    const planted::Steps more = planted::RandomSteps(seed);
    for (const auto& [a, b] : planted::RacesByReference(more))
      expected.emplace(steps.size() + a, steps.size() + b);
    steps.insert(steps.end(), more.begin(), more.end());
  }
  // Each step is one call, but the host's is there only if it may race.
  for (const detail::Access& access : pass.accesses) {
    if (detail::IsThreadsTouch(access)) pass.calls[access.call].action = detail::Action::kNone;
  }
  pass.accesses.erase(
      std::remove_if(pass.accesses.begin(), pass.accesses.end(), &detail::IsThreadsTouch),
      pass.accesses.end());
  std::vector<unsigned> step_of_call;
  unsigned next = 0;
  for (const detail::Call& call : pass.calls) {
    const bool is_step = call.action != detail::Action::kNone &&
                         call.action <= detail::Action::kHostAccess && next < steps.size();
    if (is_step && call.action != detail::Action::kHostAccess &&
        steps[next].does == planted::Does::kHost)
      ++next;
    step_of_call.push_back(is_step ? next++ : 0);
  }
  EXPECT_EQ(next, steps.size());
  EXPECT_GT(expected.size(), kPrograms);
  EXPECT_THAT(planted::RacesByGpuexpect(pass, step_of_call), testing::ContainerEq(expected));
}

class RacingPyTorch : public Racing {
 protected:
  void SetUp() override {
    if (RunCommand({"python3", "-c", "import importlib.util as u; assert u.find_spec('torch')"})
            .status != 0)
      GTEST_SKIP() << "PyTorch is not installed";
  }
  static Words Script(const std::string& form) {
    return {"python3", SOURCE_FOLDER "/kernels_under_test/python/prefetch_training.py", form};
  }
};

GPU_TEST_F(RacingPyTorch, PrefetchingIsClean) {
  EXPECT_THAT(Run(Script("right")), Says("exit 0", "no race in"));
}

GPU_TEST_F(RacingPyTorch, ADataLoaderWithWorkersIsClean) {
  EXPECT_THAT(Run({"timeout", "120", "python3", "-c", R"(
import torch
seen = torch.zeros(3, device="cuda")
for rows in torch.utils.data.DataLoader(torch.ones(6, 3), batch_size=2, num_workers=2):
    seen += rows.cuda()[0]
print(seen.tolist()))"}),
              Says("exit 0", "[3.0, 3.0, 3.0]", "no race in"));
}

GPU_TEST_F(RacingPyTorch, MissingWaitStreamIsFound) {
  EXPECT_THAT(Run(Script("no-wait-stream")),
              Says("exit 1", "upload of", "at prefetch_training.py:", "wait_stream"));
}

GPU_TEST_F(RacingPyTorch, MissingRecordStreamIsFound) {
  EXPECT_THAT(Run(Script("no-record-stream")),
              Says("exit 1", "upload of", "at prefetch_training.py:", "record_stream"));
}

}  // namespace
