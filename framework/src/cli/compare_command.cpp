#include <fmt/format.h>
#include <gpuexpect/core.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <tuple>

#include "cli/commands.h"
#include "cli/compare/rounds.h"
#include "code/loaded_code.h"
#include "report/comparison.h"
#include "support/output_file.h"
#include "support/scratch_folder.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

double Share(double threshold, const char* option) {
  if (std::isnan(threshold) || threshold <= 0 || threshold >= 1)
    throw Error(fmt::format("{}: {} is not between 0 and 1. Give 0.01 for 1%", option, threshold));
  return threshold;
}

PairRules RulesOf(const CompareArguments& arguments) {
  PairRules rules;
  rules.gpu_threshold = Share(arguments.threshold.value_or(rules.gpu_threshold), "--threshold");
  rules.host_threshold =
      Share(arguments.host_threshold.value_or(std::max(rules.host_threshold, rules.gpu_threshold)),
            "--host-threshold");
  rules.most_pairs = arguments.most_pairs.value_or(rules.most_pairs);
  if (rules.most_pairs < kLeastPairsForAChange) {
    throw Error(fmt::format("--max-pairs: it takes at least {} pairs to show a change",
                            kLeastPairsForAChange));
  }
  if (std::isnan(arguments.timeout_seconds) || arguments.timeout_seconds <= 0)
    throw Error("--timeout: give a number of seconds above 0");
  return rules;
}

void CompareBuilds(const CompareArguments& arguments, BuildChange& result) {
  const std::vector<TwinPrograms> programs = FindTwins(result.builds, arguments.programs);
  std::vector<std::string> passed_on = arguments.passed_on;
  const std::optional<Command>& first = programs.front().commands.before;
  if (arguments.filter)
    passed_on.push_back((first && first->is_pytest ? "--gpuexpect-filter=" : "--gtest_filter=") +
                        *arguments.filter);
  // Without persistence mode, the driver would otherwise start the GPU anew for each pair.
  std::ignore = WhyNoGpu();
  CatchInterrupts();
  const ScratchFolder scratch;
  const SideSettings settings{fs::absolute(scratch.path()), arguments.cold_l2,
                              std::chrono::duration<double>(arguments.timeout_seconds)};
  Progress progress(Progress::Elsewhere::kLogged);
  for (const TwinPrograms& twins : programs)
    ComparePrograms(twins, passed_on, settings, progress, result);
  for (TestChange& test : result.tests) {
    if (test.verdict != TestVerdict::kRegressed) continue;
    KeepCubinsIn(settings.scratch);
    for (RecordChange& record : test.records) record.ExplainByCode();
  }
}

Status StatusOf(TestVerdict verdict, bool strict) {
  if (verdict == TestVerdict::kCannotJudge || (strict && verdict == TestVerdict::kUndecided))
    return Status::kCannotJudge;
  return verdict == TestVerdict::kRegressed ? Status::kFailed : Status::kHolds;
}

void WriteFiles(const CompareArguments& arguments, const BuildChange& result) {
  if (arguments.json) WriteWholeFile(*arguments.json, ComparisonJson(result));
  if (arguments.markdown) WriteWholeFile(*arguments.markdown, ComparisonMarkdown(result));
  if (!arguments.html) return;
  const fs::path page = *arguments.html;
  const std::string folder = page.stem().string() + "_timelines";
  WriteWholeFile(page,
                 ComparisonHtml(result, [&](const std::string& file, const std::string& html) {
                   WriteWholeFile(page.parent_path() / folder / file, html);
                   return folder + "/" + file;
                 }));
}

}  // namespace

Status RunCompare(const CompareArguments& arguments) {
  BuildChange result{{arguments.old_build, arguments.new_build}, RulesOf(arguments), {}, 0, {}};
  try {
    CompareBuilds(arguments, result);
  } catch (const Interrupted& interrupted) {
    std::signal(interrupted.signal, SIG_DFL);
    std::raise(interrupted.signal);
  }
  std::stable_sort(result.tests.begin(), result.tests.end(),
                   [](const TestChange& a, const TestChange& b) { return a.verdict < b.verdict; });
  fmt::print("{}", ComparisonText(result));
  NoteComparisonOnGithub(result);
  WriteFiles(arguments, result);

  const auto is_missing = [](const TestChange& test) {
    return test.verdict == TestVerdict::kMissing;
  };
  if (std::all_of(result.tests.begin(), result.tests.end(), is_missing)) {
    throw Error(
        fmt::format("nothing was compared: the two have no test in common that {}calls Record",
                    arguments.filter ? "matches the filter and " : ""));
  }
  Status status = Status::kHolds;
  for (const TestChange& test : result.tests)
    status = std::max(status, StatusOf(test.verdict, arguments.strict));
  return status;
}

}  // namespace gpuexpect::detail
