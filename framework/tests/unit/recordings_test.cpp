// The analyses and the command on recordings from a real GPU.
#include <nlohmann/json.hpp>
#include <regex>

#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"
#include "verdict/baseline.h"

namespace {

using ge::Kernels;

std::string Shipped(const std::string& name) {
  return SOURCE_FOLDER "/recordings/" + name + ".json";
}
std::string Released(const std::string& name) {
  return SOURCE_FOLDER "/framework/tests/formats/" + name + ".json";
}
constexpr const char* kPipelineBaseline =
    SOURCE_FOLDER "/baselines/Pipeline.StaysAsyncAndOverlaps.json";

TEST(RealRecording, PipelineMeetsItsExpectations) {
  const ge::Recording run = ge::Recording::Load(Shipped("pipeline"));
  EXPECT_THAT(run, ge::IsAsync());
  EXPECT_THAT(run, ge::Overlap(ge::Copies(), Kernels("scale*"), ge::AtLeast(0.8)));
  EXPECT_THAT(run, ge::HappensBefore(Kernels("produce"), Kernels("consume")));
  EXPECT_THAT(run, ge::Independent(Kernels("left"), Kernels("right")));
  EXPECT_THAT(run, ge::Count(ge::Copies().In("chunk").On("upload"), 8));
}

TEST(RealRecording, WaitsAreBlamedOnTheWorkloadsLine) {
  const auto failure = [](const char* name) {
    return FailureOf(ge::Recording::Load(Shipped(name)), ge::IsAsync());
  };
  EXPECT_THAT(failure("pipeline_pageable_output"),
              Says("8 times: cudaMemcpyAsync at chunked_pipeline.cu:", "stream \"download\""));
  EXPECT_THAT(failure("blas_host_result"),
              Says("waits once", "inside cublasSdot at blas_step.cpp:"));
  EXPECT_THAT(failure("thrust_reduce_to_host"),
              Says("waits once", "inside thrust::reduce at thrust_step.cu:"));
}

TEST(ReleasedFormats, Version1Opens) {
  const CommandResult result =
      Gpuexpect({"check", Released("trace_v1"), "--baseline", Released("baseline_v1")});
  EXPECT_EQ(result.status, 0) << result.output;
  const ge::Recording run = ge::Recording::Load(Released("trace_v1"));
  ExpectApproved(FailureOf(run, ge::IsAsync()));
}

TEST(ReleasedFormats, Version2Opens) {
  const CommandResult result =
      Gpuexpect({"check", Released("trace_v2"), "--strict", "--baseline", Released("baseline_v2")});
  EXPECT_EQ(result.status, 0) << result.output;
  ExpectApproved(result.output);
}

TEST(ReleasedFormats, Version3Opens) {
  const CommandResult result =
      Gpuexpect({"check", Released("trace_v3"), "--strict", "--baseline", Released("baseline_v3")});
  EXPECT_EQ(result.status, 0) << result.output;
  ExpectApproved(result.output);
  const ge::Recording run = ge::Recording::Load(Released("trace_v3"));
  EXPECT_EQ(ge::experimental::ProfileOf(run, Kernels("transpose")).lines.at(0).location.line, 24);
}

TEST(ReleasedFormats, Version4Opens) {
  const CommandResult result = Gpuexpect(
      {"check", Released("trace_v4"), "--in", "step", "--baseline", Released("baseline_v4")});
  EXPECT_EQ(result.status, 0) << result.output;
  ExpectNextApproved(result.output);
  ExpectNextApproved(
      FailureOf(ge::Recording::Load(Released("trace_v4")).In("step"), ge::IsAsync()));
}

TEST(ReleasedFormats, Version4OpensWithRepeatedRecordsAndCalibratedSteps) {
  const TemporaryFolder folder;
  const CommandResult result =
      Gpuexpect({"check", Released("trace_v4_steps"), "--each", "step", "--max", "kernels", "2003",
                 "--baseline", folder / "step.json", "--update"});
  ExpectApproved(result.output);
  EXPECT_THAT(ReadFile(folder / "step.json"), Says("\"gpu_mhz\": 19"));
}

TEST(ReleasedFormats, Version5OpensWithItsCandidateAndInParts) {
  const CommandResult result =
      Gpuexpect({"check", Released("trace_v5"), "--baseline", Released("baseline_v5")});
  EXPECT_EQ(result.status, 0) << result.output;
  EXPECT_THAT(result.output, Says("against 5 processes"));
  const TemporaryFolder folder;
  WriteFile(folder / "one.candidate", ReadFile(Released("candidate_v4")));
  EXPECT_EQ(Gpuexpect({"accept", "--from", folder.path(), "--to", folder / "to"}).status, 0);
  EXPECT_EQ(ReadFile(folder / "to/Pipeline.StaysAsyncAndOverlaps.json"),
            ReadFile(Released("baseline_v5")));
  EXPECT_THAT(Gpuexpect({"summary", Released("trace_v5_parts")}).output, Says("scale_chunk"));
}

TEST(ReleasedFormats, AuditAndKnownFindingsOpenInVersion1) {
  const CommandResult result =
      Gpuexpect({"audit", SOURCE_FOLDER "/framework/tests/formats/audit_v1", "--known",
                 Released("known_findings_v1")});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, Says("5 tests: 0 new findings, and 7 in"));
}

TEST(ReleasedFormats, Version4OpensWithItsMemory) {
  const CommandResult result = Gpuexpect({"check", Released("trace_v4_memory"), "--strict",
                                          "--baseline", Released("baseline_v4_memory")});
  EXPECT_EQ(result.status, 0) << result.output;
  ExpectApproved(result.output);
  const ge::Recording run = ge::Recording::Load(Released("trace_v4_memory"));
  EXPECT_THAT(run, ge::PeakMemory(69'350'911));
  EXPECT_THAT(run, ge::NoLeaks());
}

TEST(ReleasedFormats, RacesAreJudgedAgainAndKnownOnesStayKnown) {
  const CommandResult all = Gpuexpect({"races", Released("trace_v4_races")});
  EXPECT_EQ(all.status, 1);
  EXPECT_THAT(all.output, Says("writes it at racer.cu:8", "host code at host_cases.cu:",
                               "of the variable racer::shared_counter", "tensor copy (TMA)"));
  const CommandResult known =
      Gpuexpect({"races", Released("trace_v4_races"), "--known", Released("known_races_v1")});
  EXPECT_EQ(known.status, 2);
  EXPECT_THAT(known.output, Says("no new race found"));
}

TEST(ReleasedFormats, OldTraceKnowsLocalMemoryButNotOccupancy) {
  const ge::Recording run = ge::Recording::Load(Released("trace_v2"));
  EXPECT_THAT(run, ge::LocalMemory(Kernels(), 0));
  ExpectApproved(MessageOf([&] { FailureOf(run, ge::TheoreticalOccupancy(Kernels(), 0)); }));
}

TEST(ReleasedFormats, CandidatesAreAccepted) {
  const TemporaryFolder folder;
  for (const char* name : {"candidate_v1", "candidate_v2", "candidate_v3"})
    WriteFile(folder / name + ".candidate", ReadFile(Released(name)));
  EXPECT_EQ(Gpuexpect({"accept", "--from", folder.path(), "--to", folder / "to"}).status, 0);
  EXPECT_THAT(ReadFile(folder / "to/Timing.BandwidthKernel5PercentSlower.json"),
              Says("kernel_time_us trials::sweep"));
  EXPECT_THAT(ReadFile(folder / "to/Transpose.IsCoalescedAndFreeOfConflicts.json"),
              Says("\"instructions\": 17301504"));
  SaveBaseline(ge::detail::LoadBaseline(Released("baseline_v4_memory")), folder / "upgraded.json");
  EXPECT_EQ(ReadFile(folder / "to/Steady.RadixSort.json"), ReadFile(folder / "upgraded.json"));
}

TEST(ReleasedFormats, UpdatingAVersion1BaselineKeepsWhatOtherModelsHad) {
  const TemporaryFolder folder;
  const std::string old = ReadFile(Released("baseline_v1"));
  WriteFile(folder / "baseline.json", old);
  Program other;
  other.Launch("k", other.AddStream("A")).Run().Save(folder / "run.json");
  EXPECT_EQ(
      Gpuexpect({"check", folder / "run.json", "--baseline", folder / "baseline.json", "--update"})
          .status,
      0);

  const auto updated = nlohmann::json::parse(ReadFile(folder / "baseline.json")).flatten();
  auto original = nlohmann::json::parse(old);
  original.erase("version");
  original.erase("overrides");
  const nlohmann::json values = original.flatten();
  for (const auto& [place, value] : values.items()) {
    // The rule has no use for a count of samples, and a spread of zero is left out.
    if (place.find("/samples") != std::string::npos || value == 0) continue;
    EXPECT_EQ(updated.at(std::regex_replace(place, std::regex("/centre$"), "/typical")), value)
        << place;
  }
}

TEST(Benchmarks, JsonFromARealGpuWorksWithGoogleBenchmarksComparison) {
  if (!std::filesystem::exists("/usr/share/benchmark/compare.py"))
    GTEST_SKIP() << "run scripts/install-test-tools";
  const std::string results = SOURCE_FOLDER "/framework/tests/unit/data/benchmarks.json";
  const CommandResult result =
      RunCommand({"/usr/bin/python3", "/usr/share/benchmark/compare.py", "--no-color", "filters",
                  results, "Reduction/1000/", "Reduction/16000000/"});
  EXPECT_EQ(result.status, 0) << result.output;
  EXPECT_THAT(result.output, testing::ContainsRegex("manual_time_median +\\+[1-9]"));
}

TEST(Command, SummaryAsTextAndJson) {
  EXPECT_THAT(
      Gpuexpect({"summary", Shipped("pipeline")}).output,
      Says("29 operations on 3 streams", "The host never waits", "8 x workloads::scale_chunk"));
  const auto json =
      nlohmann::json::parse(Gpuexpect({"summary", Shipped("pipeline"), "--json"}).output);
  EXPECT_EQ(json["counts"], nlohmann::json({{"kernels", 12}, {"copies", 16}, {"memsets", 1}}));
  EXPECT_DOUBLE_EQ(json["overlap"]["ratio"],
                   ge::Recording::Load(Shipped("pipeline")).Overlap(ge::Copies(), Kernels()));
  EXPECT_NEAR(json["overlap"]["both_us"].get<double>() / json["overlap"]["b_us"].get<double>(),
              json["overlap"]["ratio"], 1e-9);
}

TEST(Command, SummaryWithAnEmptySideGivesZerosAndNoRatio) {
  const auto json =
      nlohmann::json::parse(Gpuexpect({"summary", Shipped("pipeline"), "--json", "--overlap",
                                       "kernels:nccl*", "kernels:!nccl*"})
                                .output);
  EXPECT_EQ(json["overlap"]["a_us"], 0);
  EXPECT_EQ(json["overlap"]["both_us"], 0);
  EXPECT_TRUE(json["overlap"]["ratio"].is_null());
}

TEST(Command, SummaryGivesTheCriticalPathDependenciesAndAdvice) {
  EXPECT_THAT(
      Gpuexpect({"summary", Shipped("fork_join_legacy_memset")}).output,
      Says("Critical path: ", "slack", "Advice", "Kernels use several streams", "implicit order"));
  const auto json =
      nlohmann::json::parse(Gpuexpect({"summary", Shipped("pipeline"), "--json"}).output);
  ASSERT_EQ(json["operations"].size(), 29U);
  EXPECT_EQ(json["operations"][1]["incoming"], R"([{"index": 0, "through": "event"}])"_json);
  double path_us = 0;
  for (const auto& step : json["critical_path"]) path_us += step["time_us"].get<double>();
  EXPECT_NEAR(path_us, json["span_us"], 100);
}

TEST(Command, InNarrowsToARange) {
  EXPECT_THAT(Gpuexpect({"summary", Shipped("pipeline"), "--in", "chunk"}).output,
              Says("8 kernels, 16 copies, 0 memsets"));
  EXPECT_EQ(
      Gpuexpect({"check", Shipped("pipeline_pageable_output"), "--in", "chunk", "--async"}).status,
      1);
  const CommandResult misspelt =
      Gpuexpect({"check", Shipped("pipeline"), "--in", "chnuk", "--async"});
  EXPECT_EQ(misspelt.status, 2);
  ExpectApproved(misspelt.output);
}

TEST(Command, CheckHolds) {
  const CommandResult result =
      Gpuexpect({"check", "--before", "kernels:produce", "kernels:consume", Shipped("pipeline"),
                 "--async", "--baseline", kPipelineBaseline, "--min-overlap", "copies",
                 "kernels:scale*", "0.8", "--before", "kernels:consume", "kernels:right",
                 "--independent", "kernels:left", "kernels:right"});
  EXPECT_EQ(result.status, 0) << result.output;
  EXPECT_THAT(result.output, Says("kernels:produce before kernels:consume",
                                  "kernels:consume before kernels:right"));
}

TEST(Command, EachCheckFails) {
  const auto failure = [](const char* name, std::vector<std::string> options) {
    options.insert(options.begin(), {"check", Shipped(name)});
    const CommandResult result = Gpuexpect(options);
    EXPECT_EQ(result.status, 1) << result.output;
    return result.output;
  };
  EXPECT_THAT(failure("pipeline_pageable_output", {"--async"}), Says("FAILED async", "pageable"));
  EXPECT_THAT(failure("pipeline_pageable_output", {"--baseline", kPipelineBaseline}),
              Says("+ copy device to pageable: 0 -> 8"));
  EXPECT_THAT(failure("pipeline", {"--before", "kernels:left", "kernels:right"}),
              Says("are not ordered"));
  EXPECT_THAT(
      failure("fork_join_legacy_memset", {"--independent", "kernels:left", "kernels:right"}),
      Says("on the legacy default stream at fork_join.cu:"));
  EXPECT_THAT(
      failure("fork_join_legacy_memset", {"--min-overlap", "kernels:left", "kernels:right", "0.5"}),
      Says(") is 0\n", "Overlap is lost because they are ordered"));
}

TEST(Command, UpdateWritesABaselineThatHolds) {
  const TemporaryFolder folder;
  const std::vector<std::string> check{"check", Shipped("thrust_reduce_to_host"), "--baseline",
                                       folder / "it's new.json"};
  EXPECT_EQ(Gpuexpect(check).status, 1);
  std::vector<std::string> update = check;
  update.emplace_back("--update");
  EXPECT_EQ(Gpuexpect(update).status, 0);
  EXPECT_EQ(Gpuexpect(check).status, 0);
}

TEST(Command, WrongUseAndMissingEvidenceExitWithTwo) {
  const auto error = [](const std::vector<std::string>& arguments) {
    const CommandResult result = Gpuexpect(arguments);
    EXPECT_EQ(result.status, 2) << result.output;
    return result.output;
  };
  const std::string trace = Shipped("pipeline");
  EXPECT_THAT(error({}), Says("subcommand"));
  ExpectNextApproved(error({"check", trace}));
  EXPECT_THAT(error({"check", trace, "--update"}), Says("--baseline"));
  EXPECT_THAT(error({"check", trace, "--before", "kernels"}), Says("--before"));
  ExpectNextApproved(error({"check", trace, "--min-overlap", "copies", "kernels", "80"}));
  EXPECT_THAT(error({"check", trace, "--async", "--before", "kernels:prodcue", "memsets"}),
              Says("ok     async", "Nearest kernels: \"workloads::produce\""));
  ExpectNextApproved(error({"summary", trace, "--overlap", "copy", "kernels"}));
  EXPECT_THAT(error({"summary", kPipelineBaseline}),
              Says("is a \"gpuexpect baseline\", not a gpuexpect trace"));
}

TEST(Command, DoctorExaminesAMachineOrARecording) {
  const CommandResult machine =
      RunCommand({"env", "GPUEXPECT_DISABLE=1", GPUEXPECT_COMMAND, "doctor"});
  EXPECT_EQ(machine.status, 2);
  EXPECT_THAT(machine.output, Says("PROBLEM GPU", "GPUEXPECT_DISABLE"));
  EXPECT_EQ(Gpuexpect({"doctor", Shipped("pipeline")}).status, 0);

  const TemporaryFolder folder;
  Program program;
  program.Launch("k", program.AddStream("A")).Run(0).Save(folder / "once.json");
  EXPECT_THAT(Gpuexpect({"doctor", folder / "once.json"}).output,
              Says("ok      waits", "PROBLEM timing"));
}

}  // namespace
