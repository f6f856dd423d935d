#include "module.h"

#include <gpuexpect/core.h>

#include <chrono>
#include <thread>
#include <utility>

#include "capture/audit/child_reports.h"
#include "capture/capture.h"
#include "capture/python_reader.h"
#include "frames.h"
#include "record/deadlock.h"
#include "record/only_recording.h"
#include "report/ci/github.h"
#include "support/child_process.h"
#include "support/settings.h"
#include "support/spelling.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// Returns its status, as a shell gives it, and all its output. An exception of one of Python's
// signal handlers ends it.
nb::tuple RunChild(std::vector<std::string> command, std::filesystem::path folder) {
  ChildPlan plan{std::move(command)};
  plan.environment.erase(kAuditParentVariable);  // It needs CUPTI for itself.
  plan.folder = std::move(folder);
  plan.output = plan.errors = ChildStream::kKept;
  ChildProcess child(plan);
  while (!child.HasEnded()) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const nb::gil_scoped_release unlocked;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const int status = child.Wait().status;
  return nb::make_tuple(status, Message(child.Output()));
}

}  // namespace
}  // namespace gpuexpect::detail

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace gpuexpect;
  using namespace gpuexpect::detail;

  // pytest keeps its tests, and so their recordings, until the interpreter ends.
  nb::set_leak_warnings(false);
  SpellForPython();
  SetPythonReader(&CurrentTraceback);
  ClaimInheritedInjection();
  KeepAnnotations();

  const nb::exception<Error> error(module, "Error");
  const nb::exception<CannotJudge> cannot_judge(module, "CannotJudge", error);
  const nb::exception<NotRecorded> not_recorded(module, "NotRecorded", cannot_judge);

  module.def("why_no_gpu", &WhyNoGpu, WithoutGil());
  module.def("another_library_holds_cupti", &AnotherLibraryHoldsCupti, WithoutGil());
  module.def(
      "hand_back_cupti",
      [] {
        const OnlyRecording no_recording;
        HandBackCupti();
      },
      WithoutGil());
  module.def("prepare_for_sampling", &PrepareForSampling);
  module.def("switch_setting", &SwitchSetting);
  module.def("failure_under", &FailureUnder);
  module.def("take_annotations", [] {
    nb::list lines;
    for (const std::string& line : TakeAnnotations()) lines.append(Message(line));
    return lines;
  });
  module.def("run_child", &RunChild);
  module.def("report_deadlock_to", &ReportDeadlockTo);
  module.def("set_package_folders", &SetPackageFolders);
  module.def("note_backward_pass", &NoteBackwardPass);
  module.def("current_traceback", &CurrentTraceback, WithoutGil());
  module.def("matches_glob", [](const std::string& glob, const std::string& text) {
    return MatchesGlob(glob, text);
  });

  BindSelectors(module);
  BindRecordings(module);
  BindClaims(module);
  BindTests(module);
}
