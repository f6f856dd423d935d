#include <cxxabi.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <new>
#include <system_error>
#include <typeinfo>
#include <utility>

#include "cli/commands.h"
#include "report/ci/history.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kFooter =
    "A selector is kernels, kernels:GLOB, kernels:!GLOB, collectives, copies, copies:h2d,\n"
    "copies:d2h, copies:d2d or memsets. --max also takes calls:GLOB, allocations, module-loads,\n"
    "resource-creations, graph-launches, legacy-stream-calls, pageable-copies and "
    "capture-escapes.\n"
    "Exit status: 0 holds, 1 an expectation failed, 2 could not judge.";

// CLI11 would read an empty word as zero.
std::string WhyNoNumber(const std::string& word) {
  return word.empty() ? "a number is needed, and this is empty" : CLI::Number(word);
}

void AddTrace(CLI::App& command, std::string& trace) {
  command.add_option("TRACE", trace, "A recording, or a PyTorch profiler trace")->required();
}

CLI::Option* AddRange(CLI::App& command, std::optional<std::string>& range) {
  return command.add_option("--in", range, "Only this NVTX range or annotation")
      ->type_name("RANGE");
}

CLI::Option* AddSkip(CLI::App& command, std::size_t& skip, const char* help) {
  return command.add_option("--skip", skip, help)
      ->type_name("N")
      ->check(CLI::Validator(&WhyNoNumber, ""))
      ->check(CLI::NonNegativeNumber);
}

void AddChecks(CLI::App& command, CheckArguments& check) {
  const auto add_repeatable = [&](const char* name, auto& values, const char* form,
                                  const char* help) {
    return command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
  };
  CLI::Option* range = AddRange(command, check.range);
  command.add_option("--each", check.each, "Each occurrence of this range is one step")
      ->type_name("RANGE")
      ->excludes(range);
  CLI::Option* baseline =
      command.add_option("--baseline", check.baseline, "It matches this baseline")
          ->type_name("FILE");
  command.add_flag("--update", check.update, "Write the baseline instead")->needs(baseline);
  add_repeatable("--tolerance", check.tolerances, "FIGURES AMOUNT", "How much worse they may get")
      ->check(CLI::Validator(&WhyNoNumber, "").application_index(1))
      ->needs(baseline);
  add_repeatable("--ignore", check.ignored, "FIGURES", "Do not judge them")->needs(baseline);
  add_repeatable("--count-tolerance", check.count_tolerances, "ENTRIES SHARE",
                 "How far these counts of the structure may differ")
      ->check(CLI::Validator(&WhyNoNumber, "").application_index(1))
      ->needs(baseline);
  add_repeatable("--ignore-structure", check.ignored_structure, "ENTRIES",
                 "Do not compare these entries of the structure")
      ->needs(baseline);
  command.add_flag("--strict", check.strict, "Exit with 1, not 2, if a figure cannot be judged")
      ->needs(baseline);
  CLI::Option* async = command.add_flag("--async", check.async, "The host never waits for the GPU");
  add_repeatable("--allow", check.allowed, "call:GLOB[=N] | in:GLOB[=N] | file:GLOB[=N]",
                 "Except for these waits, or at most N of them")
      ->needs(async);
  command.add_flag("--no-leaks", check.no_leaks, "As much memory is freed as is allocated");
  add_repeatable("--max", check.most_counts, "SELECTOR N", "There are at most N of those");
  add_repeatable("--min-overlap", check.min_overlaps, "A B RATIO",
                 "A and B overlap at least so much")
      ->check(CLI::Validator(&WhyNoNumber, "").application_index(2));
  add_repeatable("--before", check.befores, "A B", "Every A is ordered before every B");
  add_repeatable("--independent", check.independents, "A B", "No A and B are ordered");
}

void AddRecording(CLI::App& command, RecordArguments& record) {
  command.add_option("-o,--output", record.output, "Where to write the trace")->type_name("TRACE");
  CLI::Option* hold = command
                          .add_option("--hold", record.hold,
                                      "Hold the streams in this NVTX range, to prove --async")
                          ->type_name("RANGE");
  command.add_flag("--sample", record.sample, "Sample the kernels' source lines (experimental)")
      ->excludes(hold);
  command.add_option("--only", record.only, "Leave out the GPU work outside this NVTX range")
      ->type_name("RANGE")
      ->excludes("--hold", "--sample");
  command.add_flag("--all-calls", record.all_calls, "Keep calls such as cudaGetDevice too");
  // CLI11 would read an argument such as [a,b] as a list, so main takes the program itself.
  command.footer("The program and its arguments follow --.");
}

void AddRaces(CLI::App& command, RecordArguments& record, RacesArguments& races) {
  CLI::Option* traces =
      command.add_option("TRACE", races.traces, "Judge these again, in place of a program");
  command.add_option("-o,--output", record.output, "Where to write the trace")
      ->type_name("TRACE")
      ->excludes(traces);
  CLI::Option* known =
      command.add_option("--known", races.known, "The races that are intended")->type_name("FILE");
  command.add_flag("--update", races.update, "Add the new ones to that file")->needs(known);
  // For gpuexpect_add_test, and so not in the help.
  command.add_flag("--skip-if-idle", races.skip_if_idle)->group("");
  command.footer("The program and its arguments follow --.");
}

void AddComparing(CLI::App& command, CompareArguments& compare) {
  const auto add_number = [&](const char* name, auto& value, const char* form, const char* help) {
    return command.add_option(name, value, help)
        ->type_name(form)
        ->check(CLI::Validator(&WhyNoNumber, ""));
  };
  command
      .add_option("OLD", compare.old_build,
                  "A test program, a build folder, or a checkout for pytest")
      ->required();
  command.add_option("NEW", compare.new_build, "The same of the other build")->required();
  add_number("--threshold", compare.threshold, "SHARE", "The least change of a GPU time (0.01)");
  add_number("--host-threshold", compare.host_threshold, "SHARE", "That of a host time (0.05)");
  add_number("--max-pairs", compare.most_pairs, "N", "The most pairs of processes for a test (32)")
      ->check(CLI::NonNegativeNumber);
  add_number("--timeout", compare.timeout_seconds, "SECONDS", "A longer turn is a hang (60)");
  command.add_option("--filter", compare.filter, "Only these tests, as in --gtest_filter")
      ->type_name("GLOB");
  command.add_option("--program", compare.programs, "Only these programs of the build folders")
      ->type_name("GLOB");
  command.add_flag("--cold-l2", compare.cold_l2, "Start each timed pass with a cold L2 cache");
  command.add_flag("--strict", compare.strict, "An undecided test does not hold");
  command.add_option("--json", compare.json, "Write the result as JSON")->type_name("FILE");
  command.add_option("--markdown", compare.markdown, "Write it for a pull request")
      ->type_name("FILE");
  command.add_option("--html", compare.html, "Write it as a page, with timelines")
      ->type_name("FILE");
  command.footer("Arguments for the test programs follow --.");
}

void AddCode(CLI::App& command, CodeArguments& code) {
  command
      .add_option("FILE", code.files,
                  "A program, a library, an object, a fatbin, a cubin or a folder")
      ->required();
  CLI::Option* against =
      command.add_option("--against", code.against, "The same of an earlier build")
          ->type_name("OLD")
          ->allow_extra_args(false);
  CLI::Option* baseline = command.add_option("--baseline", code.baseline, "Compare with this file")
                              ->type_name("FILE")
                              ->excludes(against);
  command.add_flag("--update", code.update, "Write the baseline instead")->needs(baseline);
  command.add_option("--arch", code.architectures, "Only these architectures, such as sm_9*")
      ->type_name("GLOB");
  command.add_option("--json", code.json, "Write the result as JSON")->type_name("FILE");
  command.add_option("--markdown", code.markdown, "Write it for a pull request")->type_name("FILE");
}

int RunCommandLine(int argc, char** argv) {
  CLI::App app("Records GPU work and checks it for performance regressions.", "gpuexpect");
  app.footer(kFooter);
  app.set_version_flag("--version", "gpuexpect " GPUEXPECT_VERSION);
  app.require_subcommand(1);
  int status = 0;
  const auto add_command = [&](const char* name, const char* help, auto run) -> CLI::App& {
    return *app.add_subcommand(name, help)->callback([&status, run] {
      status = static_cast<int>(run());
    });
  };

  RecordArguments record;
  CompareArguments compare;
  if (const std::string command = argc > 1 ? argv[1] : "";
      command == "record" || command == "test" || command == "races" || command == "compare") {
    char** separator = std::find(argv, argv + argc, std::string("--"));
    if (separator != argv + argc) record.program.assign(separator + 1, argv + argc);
    compare.passed_on = record.program;
    argc = static_cast<int>(separator - argv);
  }
  CLI::App& record_command =
      add_command("record", "Trace a program", [&] { return RunRecord(record); });
  AddRecording(record_command, record);
  record_command.get_option("--output")->required();
  AddSkip(record_command, record.skip, "Leave the first N occurrences of that range free")
      ->needs("--hold");
  record_command
      .add_option("--each", record.each, "Calibrate on an idle GPU before each occurrence of it")
      ->type_name("RANGE")
      ->excludes("--hold", "--sample");

  SummaryArguments summary;
  CLI::App& summary_command =
      add_command("summary", "Describe a recording", [&] { return RunSummary(summary); });
  AddTrace(summary_command, summary.trace);
  AddRange(summary_command, summary.range);
  summary_command.add_flag("--json", summary.json, "Print JSON");
  summary_command.add_option("--overlap", summary.overlap, "Sides of the overlap (copies kernels)")
      ->type_name("A B");

  KernelsArguments kernels;
  CLI::App& kernels_command =
      add_command("kernels", "Show resources, counters and annotated source",
                  [&] { return RunKernels(kernels); });
  AddTrace(kernels_command, kernels.trace);
  AddRange(kernels_command, kernels.range);
  kernels_command.add_option("GLOB", kernels.glob, "Only these kernels");

  CheckArguments check;
  CLI::App& check_command =
      add_command("check", "Check expectations on a recording", [&] { return RunCheck(check); });
  check_command.add_option("TRACE", check.traces, "Recordings, or PyTorch profiler traces")
      ->required();
  AddChecks(check_command, check);
  AddSkip(check_command, check.skip, "Leave out the first N steps")->needs("--each");

  CLI::App& test_command = add_command("test", "Trace a program and check it", [&] {
    if (record.skip > 0 && !record.hold && !check.each)
      throw CLI::RequiresError("--skip", "--hold or --each");
    // A held program's trace says itself what was skipped.
    if (!record.hold) check.skip = std::exchange(record.skip, 0);
    return RunTest(record, check);
  });
  AddRecording(test_command, record);
  AddChecks(test_command, check);
  AddSkip(test_command, record.skip, "Leave out the first N occurrences of --hold or --each");
  // For gpuexpect_add_check, and so not in the help.
  test_command.add_option("--candidates", check.candidates)->group("");

  RacesArguments races;
  AddRaces(add_command("races", "Find unordered accesses to the same bytes in a program",
                       [&] { return RunRaces(record, races); }),
           record, races);

  ReportArguments report;
  CLI::App& report_command =
      add_command("report", "Draw a recording", [&] { return RunReport(report); });
  AddTrace(report_command, report.trace);
  AddRange(report_command, report.range);
  report_command.add_option("-o,--output", report.output, "Where to write it")
      ->type_name("FILE")
      ->required();
  report_command.add_option("--against", report.against, "Show what changed since this one")
      ->type_name("TRACE");
  report_command
      .add_option("--format", report.format,
                  "By default markdown for .md, perfetto for .json, or else html")
      ->check(CLI::IsMember({"html", "markdown", "perfetto"}));

  AcceptArguments accept;
  CLI::App& accept_command =
      add_command("accept", "Store the candidates that tests left as baselines",
                  [&] { return RunAccept(accept); });
  accept_command.add_option("TEST", accept.tests, "Only these tests, as names or globs");
  accept_command.add_option("--from", accept.from, "Candidates are at any depth in this folder")
      ->type_name("DIR")
      ->envname("GPUEXPECT_CANDIDATES");
  accept_command.add_option("--to", accept.to, "Baselines are in this folder")
      ->type_name("DIR")
      ->envname("GPUEXPECT_BASELINES");

  AuditArguments audit;
  CLI::App& audit_command = add_command("audit", "Sum up what the tests of gpuexpect_audit found",
                                        [&] { return RunAudit(audit); });
  audit_command.add_option("DIR", audit.folders, "Results are at any depth in these folders")
      ->envname("GPUEXPECT_REPORTS");
  audit_command.add_option("--known", audit.known, "The file of known findings, on this machine")
      ->type_name("FILE")
      ->envname("GPUEXPECT_KNOWN");
  audit_command.add_flag("--update", audit.update,
                         "Add what is new to it, and remove what is gone");
  audit_command.add_flag("--all", audit.all, "Cut no list short");

  AddComparing(
      add_command("compare", "Say whether NEW is slower than OLD, by running them in turns",
                  [&] { return RunCompare(compare); }),
      compare);

  CodeArguments code;
  AddCode(add_command("code", "Find losses in the machine code of kernels, with no GPU",
                      [&] { return RunCode(code); }),
          code);

  ExportArguments exported;
  CLI::App& export_command =
      add_command("export", "Write a run's figures for a tool that keeps their history",
                  [&] { return RunExport(exported); });
  constexpr auto kFormats = WordsFor(HistoryFormat{});
  export_command.add_option("DIR", exported.folder, "Figures are at any depth in this folder")
      ->required();
  export_command.add_option("--format", exported.format)
      ->check(CLI::IsMember(std::vector<std::string>(kFormats.begin(), kFormats.end())))
      ->required();
  export_command.add_option("-o,--output", exported.output, "By default, standard output")
      ->type_name("FILE");

  std::optional<std::string> build;
  add_command("orphans", "List the baselines of tests that no longer exist", [&] {
    return RunOrphans(build);
  }).add_option("BUILD", build, "The build folder, if not this one or build/");

  add_command("gpus", "Print this machine's GPUs as a ctest resource file", &RunGpus);

  std::optional<std::string> examined;
  add_command("doctor", "Say what this machine can record", [&] {
    return RunDoctor(examined);
  }).add_option("TRACE", examined, "Say what this recording can answer instead");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : static_cast<int>(Status::kCannotJudge);
  }
  return status;
}

char** command_line = nullptr;
std::terminate_handler usual_termination = nullptr;

// The command line names the files. It allocates nothing.
void SayThatMemoryRanOut() {
  std::fputs("gpuexpect: out of memory in: gpuexpect", stderr);
  for (char** word = command_line + 1; *word != nullptr; ++word) std::fprintf(stderr, " %s", *word);
  std::fputs("\n", stderr);
}

// A destructor that needs memory, as those of nlohmann/json do, cannot pass std::bad_alloc on.
[[noreturn]] void Terminate() {
  if (const std::type_info* thrown = abi::__cxa_current_exception_type();
      thrown != nullptr && *thrown == typeid(std::bad_alloc)) {
    SayThatMemoryRanOut();
    std::_Exit(static_cast<int>(Status::kCannotJudge));
  }
  usual_termination();
  std::abort();
}

}  // namespace
}  // namespace gpuexpect::detail

int main(int argc, char** argv) {
  gpuexpect::detail::command_line = argv;
  gpuexpect::detail::usual_termination = std::set_terminate(&gpuexpect::detail::Terminate);
  try {
    const int status = gpuexpect::detail::RunCommandLine(argc, argv);
    if (!std::cout.flush() || std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
    return status;
  } catch (const std::bad_alloc&) {
    gpuexpect::detail::SayThatMemoryRanOut();
  } catch (const std::exception& error) {
    std::cerr << "gpuexpect: " << error.what() << '\n';
  }
  return static_cast<int>(gpuexpect::detail::Status::kCannotJudge);
}
