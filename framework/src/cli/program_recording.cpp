#include "cli/program_recording.h"

#include <fmt/format.h>
#include <gpuexpect/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <utility>

#include "capture/access/host/hooks.h"
#include "capture/capture.h"
#include "code/loaded_code.h"
#include "formats/trace_file.h"
#include "processes/exec_hooks.h"
#include "processes/leak_suppressions.h"
#include "processes/program.h"
#include "processes/trace_list.h"
#include "report/text/commands_text.h"
#include "support/child_process.h"
#include "support/output_file.h"
#include "support/settings.h"
#include "support/this_library.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

std::atomic<pid_t> child = 0;

// Returns the status that a shell would.
int RunProgram(const ChildPlan& plan) {
  std::signal(SIGCHLD, SIG_DFL);  // If that is ignored, the status is lost.
  ChildProcess program(plan);
  child = program.id();
  // The terminal sends its own signals to the program too.
  for (const int number : {SIGINT, SIGQUIT}) std::signal(number, SIG_IGN);
  for (const int number : {SIGHUP, SIGTERM})
    std::signal(number, [](int signal) { kill(child, signal); });
  const int status = program.Wait().status;
  for (const int number : {SIGINT, SIGQUIT, SIGHUP, SIGTERM}) std::signal(number, SIG_DFL);
  return status;
}

Environment EnvironmentFor(const RecordArguments& arguments, const fs::path& trace,
                           const fs::path& list) {
  Environment environment{{"CUDA_INJECTION64_PATH", ThisLibrary()},
                          {"NVTX_INJECTION64_PATH", ThisLibrary()},
                          {kRecordVariable, trace.string()},
                          {kRecordListVariable, list.string()},
                          {kHoldVariable, arguments.hold.value_or("")},
                          {kSkipVariable, std::to_string(arguments.skip)},
                          {kOnlyVariable, arguments.only.value_or("")},
                          {kEachVariable, arguments.each.value_or("")},
                          {kAllCallsVariable, arguments.all_calls ? "1" : ""},
                          {kSampleVariable, arguments.sample ? "1" : ""},
                          {kRacesVariable, arguments.races ? "1" : ""},
                          {kCubinsVariable, arguments.cubins}};
  environment.merge(ThisEnvironment());
  return environment;
}

void PrependTo(std::string& list, const std::string& first) {
  list = list.empty() ? first : first + ":" + list;
}

// LD_PRELOAD cannot hold a path with a space or a colon in it. Such a one gets a link in `links`.
void Preload(const char* name, Environment& environment, std::optional<ScratchFolder>& links) {
  fs::path library = fs::path(ThisLibrary()).replace_filename(name);
  if (library.string().find_first_of(" :") != std::string::npos) {
    const fs::path link = (links ? *links : links.emplace()).path() / name;
    fs::create_symlink(std::exchange(library, link), link);
  }
  PrependTo(environment["LD_PRELOAD"], library);
}

int RunRecorded(const RecordArguments& arguments, const fs::path& trace, const fs::path& list) {
  Environment environment = EnvironmentFor(arguments, trace, list);
  std::optional<ScratchFolder> files;
  if (arguments.races) {
    std::string& options = environment["LSAN_OPTIONS"];
    options = ExcusingSanitizersLeak(options, files.emplace().path());
    Preload(kPreloadedLibrary, environment, files);
    // There is a GPU, and the tests' other expectations are meant to skip.
    environment.erase(kRequireGpu);
    environment.erase(kRequireProfiling);
  }
  Preload(kExecLibrary, environment, files);
  // AddressSanitizer would refuse to start, since its library no longer comes first.
  PrependTo(environment["ASAN_OPTIONS"], "verify_asan_link_order=0");
  return RunProgram({arguments.program, std::move(environment)});
}

// A process that was killed leaves its trace in parts, which other tools' JSON readers refuse.
void JoinPartsOrSayWhyNot(const fs::path& trace) {
  try {
    JoinPartsIn(trace);
  } catch (const Error& error) {
    fmt::print(stderr, "gpuexpect: a trace stays in parts: {}\n", error.what());
  }
}

// Drops the process id from each name that needs none. One process with no rank gets the plain
// name: the program's own, or else the only one.
std::vector<fs::path> Renamed(const std::vector<ProcessTrace>& traces) {
  std::vector<fs::path> paths;
  for (const ProcessTrace& trace : traces) {
    const bool running = trace.process != child && kill(trace.process, 0) == 0;
    if (!fs::exists(trace.path)) {
      fmt::print(stderr, "gpuexpect: process {} {}\n", trace.process,
                 running ? "is still running, and has saved no trace yet"
                         : "ended before it saved a trace");
      continue;
    }
    if (!running) JoinPartsOrSayWhyNot(trace.path);
    const fs::path plain = WithoutProcess(trace);
    const auto namesakes =
        std::count_if(traces.begin(), traces.end(),
                      [&](const ProcessTrace& other) { return WithoutProcess(other) == plain; });
    const bool rename = !running && (namesakes == 1 || trace.process == child);
    if (rename) fs::rename(trace.path, plain);
    paths.push_back(rename ? plain : trace.path);
  }
  return paths;
}

}  // namespace

Recorded RecordProgram(const RecordArguments& arguments, const std::string& output) {
  if (arguments.program.empty()) throw Error("there is no program to record. Put it after --");
  if (!HasCapture()) throw Error(WhyNoDevice().value_or(""));
  if (fs::is_directory(output) || fs::path(output).extension() == ".gz") {
    throw Error(fmt::format("cannot write {}: name a file such as trace.json", output));
  }
  // A program saves its trace again and again, which only a plain file can take.
  Recorded recorded;
  if (IsWrittenThrough(output)) recorded.drafts = std::make_unique<ScratchFolder>();
  const fs::path trace =
      recorded.drafts ? recorded.drafts->path() / "trace.json" : WriteTarget(output);
  // Finds out now whether the folder can be written.
  const fs::path list =
      RankedPath(trace.parent_path() / fmt::format(".gpuexpect-{}.list", getpid()));
  WriteWholeFile(list, "");
  try {
    recorded.status = RunRecorded(arguments, trace, list);
  } catch (const std::runtime_error&) {
    fs::remove(list);
    throw;
  }
  const std::vector<ProcessTrace> listed = ReadTraceList(list);
  fs::remove(list);
  // An earlier run's traces must not be checked in place of this one's.
  for (int execs = 0;; ++execs) {
    const fs::path earlier =
        RankedPath(trace).replace_extension(ExecMark(execs) + trace.extension().string());
    if (!(fs::is_regular_file(earlier) && fs::remove(earlier)) && execs > 0) break;
  }
  recorded.traces = Renamed(listed);
  recorded.every_process_saved = recorded.traces.size() == listed.size();
  for (const fs::path& path : recorded.traces) {
    if (recorded.drafts) {
      if (recorded.traces.size() > 1)
        throw Error(fmt::format("cannot write {}: {} processes made traces. Name a plain file",
                                output, recorded.traces.size()));
      std::ostringstream text;
      text << std::ifstream(path).rdbuf();
      WriteWholeFile(output, text.str());
    }
    const fs::path beside =
        fs::is_symlink(output) ? path : fs::path(output).replace_filename(path.filename());
    if (!arguments.output) continue;
    fmt::print(stderr, "gpuexpect: wrote {}\n", path == trace ? output : beside.string());
  }
  if (arguments.sample && !recorded.traces.empty())
    fmt::print(stderr, "gpuexpect: `gpuexpect kernels TRACE` shows the samples\n");
  if (listed.empty())
    fmt::print(stderr,
               "gpuexpect: no trace was written, because the program put no work on a GPU\n");
  return recorded;
}

bool SkipsForLackOfGpu() {
  const std::optional<std::string> reason = WhyNoGpu();
  if (!reason) return false;
  if (const auto failure = FailureUnder(kRequireGpu, "no GPU can be used: " + *reason))
    throw Error(*failure);
  fmt::print("gpuexpect: no GPU can be used: {}\n", *reason);
  return true;
}

std::optional<Status> RecordAndJudge(const RecordArguments& record, const JudgeTrace& judge) {
  const auto unkept = record.output ? nullptr : std::make_unique<ScratchFolder>();
  const Recorded recorded = RecordProgram(
      record, unkept ? (unkept->path() / "trace.json").string() : record.output.value_or(""));
  if (recorded.traces.empty() && recorded.every_process_saved && recorded.status == 0)
    return std::nullopt;
  Status status = recorded.every_process_saved ? Status::kHolds : Status::kCannotJudge;
  if (recorded.status != 0) {
    fmt::print("FAILED the program exited with {}\n", recorded.status);
    status = Status::kFailed;
  }
  for (const fs::path& trace : recorded.traces) {
    if (recorded.traces.size() > 1) fmt::print("== {}\n", trace.filename().string());
    const Status checked = judge(trace, recorded.status == 0);
    if (checked != Status::kHolds && unkept) {
      fmt::print("To keep the trace, add -o FILE\n");
    } else if (checked != Status::kHolds && !recorded.drafts) {
      fmt::print("To see it, run\n  {}\n", ReportCommand(trace));
    }
    status = Worse(status, checked);
  }
  return status;
}

}  // namespace gpuexpect::detail
