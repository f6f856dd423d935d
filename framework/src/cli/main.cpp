#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>

#include "cli/commands.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kFooter =
    "A selector is kernels, kernels:GLOB, kernels:!GLOB, copies, copies:h2d, copies:d2h,\n"
    "copies:d2d or memsets.\n"
    "Exit status: 0 holds, 1 an expectation failed, 2 could not judge.";

Status Run(int argc, char** argv) {
  CLI::App app("Checks recordings of GPU work for performance regressions.", "gpuexpect");
  app.footer(kFooter);
  app.set_version_flag("--version", "gpuexpect " GPUEXPECT_VERSION);
  app.require_subcommand(1);

  SummaryArguments summary;
  CLI::App* summary_command = app.add_subcommand("summary", "Describe a recording");
  summary_command->add_option("TRACE", summary.trace, "A saved recording")->required();
  summary_command->add_option("--in", summary.range, "Only this NVTX range")->type_name("RANGE");
  summary_command->add_flag("--json", summary.json, "Print JSON");
  summary_command->add_option("--overlap", summary.overlap, "Sides of the overlap (copies kernels)")
      ->type_name("A B");

  CheckArguments check;
  CLI::App* check_command = app.add_subcommand("check", "Check expectations on a recording");
  const auto add_repeatable = [&](const char* name, auto& values, const char* form,
                                  const char* help) {
    return check_command->add_option(name, values, help)->type_name(form)->allow_extra_args(false);
  };
  check_command->add_option("TRACE", check.trace, "A saved recording")->required();
  check_command->add_option("--in", check.range, "Only this NVTX range")->type_name("RANGE");
  CLI::Option* baseline =
      check_command->add_option("--baseline", check.baseline, "It matches this baseline")
          ->type_name("FILE");
  check_command->add_flag("--update", check.update, "Write the baseline instead")->needs(baseline);
  add_repeatable("--tolerance", check.tolerances, "FIGURES AMOUNT", "How much worse they may get")
      ->check(CLI::Number.application_index(1))
      ->needs(baseline);
  add_repeatable("--ignore", check.ignored, "FIGURES", "Do not judge them")->needs(baseline);
  check_command->add_flag("--strict", check.strict, "Undecided timing does not hold")
      ->needs(baseline);
  check_command->add_flag("--async", check.async, "The host never waits for the GPU");
  add_repeatable("--min-overlap", check.min_overlaps, "A B RATIO",
                 "A and B overlap at least so much");
  add_repeatable("--before", check.befores, "A B", "Every A is ordered before every B");
  add_repeatable("--independent", check.independents, "A B", "No A and B are ordered");

  AcceptArguments accept;
  CLI::App* accept_command =
      app.add_subcommand("accept", "Store the candidates that tests left as baselines");
  accept_command->add_option("TEST", accept.tests, "Only these tests, as names or globs");
  accept_command->add_option("--from", accept.from, "Candidates are at any depth in this folder")
      ->type_name("DIR")
      ->envname("GPUEXPECT_CANDIDATES");
  accept_command->add_option("--to", accept.to, "Baselines are in this folder")
      ->type_name("DIR")
      ->envname("GPUEXPECT_BASELINES");

  std::optional<std::string> build;
  CLI::App* orphans_command =
      app.add_subcommand("orphans", "List the baselines of tests that no longer exist");
  orphans_command->add_option("BUILD", build, "The build folder, if not this one or build/");

  CLI::App* gpus_command =
      app.add_subcommand("gpus", "Print this machine's GPUs as a ctest resource file");

  std::optional<std::string> examined;
  CLI::App* doctor_command = app.add_subcommand("doctor", "Say what this machine can record");
  doctor_command->add_option("TRACE", examined, "Say what this recording can answer instead");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Status::kHolds : Status::kCannotJudge;
  }
  if (summary_command->parsed()) return RunSummary(summary);
  if (accept_command->parsed()) return RunAccept(accept);
  if (orphans_command->parsed()) return RunOrphans(build);
  if (gpus_command->parsed()) return RunGpus();
  return check_command->parsed() ? RunCheck(check) : RunDoctor(examined);
}

}  // namespace
}  // namespace gpuexpect::detail

int main(int argc, char** argv) {
  try {
    return static_cast<int>(gpuexpect::detail::Run(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << "gpuexpect: " << error.what() << '\n';
    return static_cast<int>(gpuexpect::detail::Status::kCannotJudge);
  }
}
