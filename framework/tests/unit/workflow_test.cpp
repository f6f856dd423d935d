// Updating, candidates and `gpuexpect accept`.
#include <thread>

#include "support/approved.h"
#include "support/baselines.h"
#include "support/measured_run.h"
#include "verdict/baseline/check.h"
#include "verdict/baseline/store.h"

namespace {

namespace fs = std::filesystem;
using ge::detail::BaselineFileName;
using ge::detail::LoadBaseline;
using ge::detail::TestPartOf;
using R = MeasuredRun;

class Workflow : public BaselineTest {
 protected:
  // Moves the candidates so far into a folder of their own, as a CI job's artefact.
  void Upload(const std::string& artefact) const {
    fs::create_directories(folder_ / "downloads");
    fs::rename(candidates_, folder_ / ("downloads/" + artefact));
  }
  [[nodiscard]] CommandResult AcceptDownloads() const {
    return Gpuexpect({"accept", "--from", folder_ / "downloads"});
  }
  [[nodiscard]] double KernelTime(const std::string& model) const {
    return LoadBaseline(file_)
        .measurements.at(model)
        .figures.at({ge::detail::FigureKind::kKernelTime, "lib::scale<float>"})
        .typical;
  }

  const R a_;
  const R b_ = a_.With(&R::model, "Model B").With(&R::kernel_us, 300);
};

TEST_F(Workflow, AcceptStoresTheCandidateAndRemovesIt) {
  ExpectNextApproved(Check(a_).message);
  ExpectNextApproved(Accept().output);
  EXPECT_TRUE(fs::is_empty(candidates_));
  EXPECT_EQ(Check(a_).outcome, "passed");
  ExpectNextApproved(Accept().output);
}

TEST_F(Workflow, OnlyTheLatestRunIsACandidate) {
  Update(a_);
  Check(a_.With(&R::kernel_us, 900));
  Check(a_.With(&R::kernel_us, 500));
  EXPECT_THAT(Accept().output, Says("1 process"));
  EXPECT_EQ(KernelTime("Model A"), 500);

  Check(a_.With(&R::kernel_us, 900));
  Check(a_.With(&R::kernel_us, 500));
  EXPECT_TRUE(fs::is_empty(candidates_));
}

TEST_F(Workflow, RunWithNoRealChangeMakesNoDiff) {
  for (const double time : {399, 400, 401}) Collect(a_.With(&R::kernel_us, time));
  EXPECT_THAT(Accept().output, Says("3 processes"));
  const std::string before = ReadFile(file_);
  const R again = a_.With(&R::noise, 0.01).With(&R::host_slowdown, 1.3).With(&R::upload_us, 1100);

  ExpectNextApproved(Update(again));
  for (const unsigned seed : {1U, 2U, 3U}) Collect(again.With(&R::seed, seed));
  ExpectNextApproved(Accept().output);
  EXPECT_EQ(ReadFile(file_), before);
}

TEST_F(Workflow, ChangeThatOnlyTheTestsOwnToleranceSeesIsAccepted) {
  Update(a_);
  EXPECT_EQ(
      Check(a_.With(&R::launch_us, 7.9), ge::BaselineOptions().Tolerance("launch*", 0.1)).outcome,
      "failed");
  EXPECT_THAT(Accept().output, Says("accepted"));
}

TEST_F(Workflow, OneModelLeavesTheOthersWhole) {
  Update(a_);
  Update(b_);
  const auto model_b = [&] { return ReadFile(file_).substr(ReadFile(file_).rfind("\"Model B\"")); };
  const std::string before = model_b();
  Check(a_.With(&R::kernel_us, 500));
  EXPECT_EQ(Accept().status, 0);
  Update(a_.With(&R::kernel_us, 600));
  EXPECT_EQ(model_b(), before);
}

TEST_F(Workflow, CandidatesOfSeveralMachinesAndModelsMerge) {
  Update(b_);  // Owns the structure, and sorts last.
  Update(a_);
  const auto fail_on = [&](const std::string& machine, const R& run) {
    EXPECT_EQ(Check(run.With(&R::extra_memset, true)).outcome, "failed");
    Upload(machine);
  };
  fail_on("a1", a_.With(&R::kernel_us, 404));
  fail_on("a2", a_.With(&R::kernel_us, 402).With(&R::host_slowdown, 1.5));
  fail_on("a3", a_);
  fail_on("b", b_);
  fs::copy(folder_ / "downloads/a1", folder_ / "downloads/a1 again");

  ExpectApproved(AcceptDownloads().output);
  EXPECT_TRUE(LoadBaseline(file_).overrides.empty());
  EXPECT_EQ(KernelTime("Model A"), 402);
  // The slower machine is no sign of noise.
  EXPECT_EQ(LoadBaseline(file_)
                .measurements.at("Model A")
                .figures.at({ge::detail::FigureKind::kLaunchLatency})
                .most,
            5);
}

TEST_F(Workflow, CandidatesFromDifferentCodeAreRefusedAndKept) {
  Check(a_);
  Upload("old");
  Check(a_.With(&R::extra_memset, true));
  Upload("new");
  const CommandResult result = AcceptDownloads();
  EXPECT_EQ(result.status, 2);
  ExpectApproved(result.output);
  EXPECT_FALSE(fs::exists(file_));
  EXPECT_FALSE(fs::is_empty(folder_ / "downloads/old"));
}

TEST_F(Workflow, CollectingForgetsCandidatesOfOtherCode) {
  Collect(a_);
  Collect(a_.With(&R::extra_memset, true));
  for (const fs::directory_entry& entry : fs::directory_iterator(candidates_)) {
    fs::last_write_time(entry, fs::last_write_time("/proc/self/exe") - std::chrono::hours(1));
  }
  Collect(a_.With(&R::extra_memset, true).With(&R::kernel_us, 500));
  EXPECT_THAT(Accept().output, Says("1 process"));
}

TEST_F(Workflow, AcceptFindsTheCandidatesOfPytest) {
  Check(a_);
  fs::create_directory(folder_ / ".pytest_cache");
  fs::rename(candidates_, folder_ / ".pytest_cache/gpuexpect-candidates");
  EXPECT_EQ(RunCommand({"env", "-C", folder_.path(), GPUEXPECT_COMMAND, "accept"}).status, 0);
  EXPECT_TRUE(fs::exists(file_));
}

TEST_F(Workflow, CandidateFromAnotherCheckoutLandsInThisOne) {
  const std::string elsewhere = folder_ / "runner/checkout";
  const std::string its_baselines = elsewhere + "/tests/baselines";
  ge::detail::SetTestFolders(its_baselines.c_str(), candidates_.c_str(), elsewhere.c_str());
  Check(a_);
  const std::vector<std::string> accept{"env",    "-C",     folder_.path(), GPUEXPECT_COMMAND,
                                        "accept", "--from", "candidates"};
  ExpectApproved(RunCommand(accept).output);
  WriteFile(folder_ / "CMakeLists.txt", "");
  EXPECT_EQ(RunCommand(accept).status, 0);
  EXPECT_TRUE(fs::exists(folder_ / ("tests/baselines/" + test_ + ".json")));

  Check(a_);
  EXPECT_EQ(Gpuexpect({"accept", "--from", candidates_, "--to", baselines_}).status, 0);
  EXPECT_TRUE(fs::exists(file_));
}

TEST_F(Workflow, AcceptTakesNamesAndRejectsUnknownOnes) {
  Check(a_, ge::BaselineOptions().Name("small"));
  Check(a_, ge::BaselineOptions().Name("large"));
  const CommandResult misspelt =
      Gpuexpect({"accept", "--from", candidates_, test_, "Workflow.Nope"});
  EXPECT_EQ(misspelt.status, 2);
  ExpectNextApproved(misspelt.output);
  EXPECT_FALSE(fs::exists(baselines_));

  EXPECT_THAT(Gpuexpect({"accept", "--from", candidates_, "*.large"}).output,
              testing::Not(Says("small")));
  EXPECT_THAT(Gpuexpect({"accept", "--from", candidates_, test_}).output, Says(".small.json"));
  ExpectNextApproved(Gpuexpect({"accept", "--from", folder_ / "nowhere"}).output);
}

TEST_F(Workflow, DamagedCandidateOrBaselineIsNamedAndNothingIsLost) {
  Check(a_);
  WriteFile(candidates_ + "/cut.candidate", "{\"format\": ");
  EXPECT_THAT(Accept().output, Says("cut.candidate: not valid"));
  fs::remove(candidates_ + "/cut.candidate");

  fs::create_directories(baselines_);
  WriteFile(file_, "<<<<<<< HEAD\n");
  ExpectApproved(Accept().output);
  EXPECT_EQ(ReadFile(file_), "<<<<<<< HEAD\n");
  EXPECT_FALSE(fs::is_empty(candidates_));
}

TEST_F(Workflow, UpdatesAtTheSameTimeLoseNoModel) {
  constexpr std::size_t kModels = 16;
  ge::detail::BaselineRequest request;
  request.file = file_;
  request.mode = ge::detail::BaselineMode::kUpdate;
  std::vector<std::thread> writers;
  writers.reserve(kModels);
  for (std::size_t model = 0; model < kModels; ++model) {
    writers.emplace_back([&, model] {
      CheckBaseline(a_.With(&R::model, std::to_string(model)).ToTrace(), request);
    });
  }
  for (std::thread& writer : writers) writer.join();
  EXPECT_EQ(LoadBaseline(file_).measurements.size(), kModels);
  EXPECT_EQ(std::distance(fs::directory_iterator(baselines_), {}), 1);
}

TEST_F(Workflow, UnnamedBaselinesOfOneTestShareAFileOnlyWhileTheyMatch) {
  const auto run_test = [&](const R& third) {
    ge::detail::ForgetBaselineUses();
    return ReportedBy([&] {
      for (const R& run : {a_, a_, third}) GPU_EXPECT_BASELINE(run);
    });
  };
  const R other = a_.With(&R::extra_memset, true);
  {
    const ScopedVariable update("GPUEXPECT_UPDATE", "1");
    run_test(other);
  }
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(baselines_), {}),
              testing::UnorderedElementsAre(file_, baselines_ + "/" + test_ + "~3.json"));
  EXPECT_EQ(run_test(other).outcome, "passed");
  ExpectApproved(run_test(a_).message);
}

TEST_F(Workflow, NamesThatDifferOnlyInCaseGetFilesThatDifferInMore) {
  const R other = a_.With(&R::extra_memset, true);
  const auto named = [](const char* name) { return ge::BaselineOptions().Name(name); };
  {
    const ScopedVariable update("GPUEXPECT_UPDATE", "1");
    Check(a_, named("nt"));
    Check(other, named("NT"));
  }
  EXPECT_TRUE(fs::exists(baselines_ + "/" + test_ + ".nt.json"));
  EXPECT_FALSE(fs::exists(baselines_ + "/" + test_ + ".NT.json"));
  EXPECT_EQ(Check(a_, named("nt")).outcome, "passed");
  EXPECT_EQ(Check(other, named("NT")).outcome, "passed");
}

class Namesake : public Workflow {
 protected:
  // No file shows that the other test exists.
  void ExpectAFileOfItsOwn() {
    Collect(a_);
    EXPECT_EQ(Gpuexpect({"accept", "--from", candidates_, test_}).status, 0);
    const std::string name = fs::directory_iterator(baselines_)->path().filename();
    EXPECT_THAT(name, testing::StartsWith(test_ + "~case"));
    EXPECT_EQ(TestPartOf(name), test_);
    EXPECT_EQ(ge::detail::TitleOfBaseline(name), test_);
    EXPECT_EQ(Check(a_).outcome, "passed");
    fs::rename(fs::path(baselines_) / name, file_);
    EXPECT_EQ(Check(a_).outcome, "passed");
  }
};
TEST_F(Namesake, GemmNT) { ExpectAFileOfItsOwn(); }
TEST_F(Namesake, GemmNt) { ExpectAFileOfItsOwn(); }

TEST(BaselineNames, AreSafeAndDistinct) {
  EXPECT_EQ(BaselineFileName("Sizes/Sum", "Works/4", ""), "Sizes-Sum.Works-4.json");
  EXPECT_EQ(BaselineFileName("S", "T", "../a b-c"), "S.T.%2E%2E%2Fa%20b-c.json");
  EXPECT_NE(BaselineFileName("S", "T", "x", 2), BaselineFileName("S", "T", "x~2"));
}

TEST(BaselineNames, LongOnesFitAndStillNameTheirTest) {
  for (const std::size_t length : {1UL, 150UL, 152UL, 153UL, 170UL, 240UL, 400UL}) {
    const std::string part(length, 'x');
    for (const auto& [suite, test] :
         {std::pair<std::string, std::string>(part, "T"), {"S", part}}) {
      const std::string name = BaselineFileName(suite, test, std::string(300, 'n') + "1", 12);
      EXPECT_LE(name.size(), 255U);
      EXPECT_NE(name, BaselineFileName(suite, test, std::string(300, 'n') + "2", 12));
      EXPECT_NE(TestPartOf(name), std::nullopt) << name;
      const std::string marked = ge::detail::BaselineFileIn(
          "", BaselineFileName(suite, test, std::string(245 - std::min(length, 244UL), 'n')),
          {true, false});
      EXPECT_LE(marked.size(), 255U);
      EXPECT_EQ(TestPartOf(marked), TestPartOf(name)) << marked;
      EXPECT_EQ(TestPartOf(name), TestPartOf(BaselineFileName(suite, test, ""))) << name;
    }
  }
}

}  // namespace
