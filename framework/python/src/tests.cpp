// What the pytest plugin needs: baselines, reports, the audit, races and comparisons.
#include <gpuexpect/core.h>

#include <chrono>

#include "api/program_audit.h"
#include "api/recording_access.h"
#include "api/suite_audit.h"
#include "api/test_baselines.h"
#include "api/test_races.h"
#include "member_names.h"
#include "module.h"
#include "processes/run_again.h"
#include "processes/turns.h"
#include "report/ci/github.h"
#include "report/view.h"
#include "support/output_file.h"
#include "verdict/baseline/store.h"

namespace gpuexpect::detail {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;
using Words = std::vector<std::string>;

// Takes whether the tests that are still to come run too, and whether the order or the history is
// another. Gives the command, and how many tests it runs.
using CommandOf = std::function<std::pair<Words, int>(bool with_the_rest, bool is_varied)>;

struct BaselineOutcome {
  bool passes = false;
  std::string verdict;
  std::string text;
  Path file;
  decltype(CheckedBaseline::figures) figures;
  std::optional<std::string> why_no_counters;
  bool is_unjudged = false;
};

class PythonTest {
 public:
  PythonTest(std::string suite, std::string name, std::string title, bool has_namesake, Path source,
             Path baselines, Path candidates, Path project, const CommandOf& command_of,
             const Path& working_folder)
      : test_{std::move(suite),
              std::move(name),
              std::move(title),
              has_namesake,
              {},
              std::move(baselines),
              {}} {
    test_.request.candidate_folder = std::move(candidates);
    test_.request.project = std::move(project);
    test_.request.program = std::move(source);
    test_.rerun_of = [=, start = std::chrono::steady_clock::now()](RerunOf what) {
      using namespace std::chrono_literals;
      const auto [command, tests] =
          command_of(what >= RerunOf::kTheRest,
                     what == RerunOf::kTheTestTwice || what == RerunOf::kTheRestInAnotherOrder);
      // The new process first imports its libraries.
      const auto limit = 120s + (tests * (60s + (5 * (std::chrono::steady_clock::now() - start))));
      return Rerun{command, working_folder,
                   std::chrono::duration_cast<std::chrono::seconds>(limit)};
    };
  }

  std::optional<BaselineOutcome> CheckBaseline(const Recording& run, const BaselineSpec& spec) {
    const std::optional<CheckedBaseline> checked = baselines_.Check(test_, run, spec, {});
    if (!checked) return std::nullopt;
    const BaselineResult& result = checked->result;
    if (result.passes()) NotePassingBaseline(result, checked->title, Front::kTest, Site(1));
    if (!result.passes()) failed_.emplace(run, *checked);
    return BaselineOutcome{
        result.passes(),  std::string(VerdictWord(result)), checked->text,       result.file,
        checked->figures, checked->why_no_counters,         checked->is_unjudged};
  }

  // Writes the trace and its page into that folder, and returns the page.
  [[nodiscard]] Path ReportFailure(const Recording& run, const std::string& message, int line,
                                   const Path& folder) const {
    const Trace& trace = RecordingAccess::TraceOf(run);
    Annotate(Severity::kError, test_.title, message, &trace, Site(line));
    AppendToJobSummary(FailureMarkdown(test_.title, message));
    Path path = folder / FileName();
    run.Save(path);
    const bool is_of_baseline = failed_ && &RecordingAccess::TraceOf(failed_->first) == &trace;
    const RunView view = is_of_baseline
                             ? ViewOfFailure(trace, test_.title, failed_->second.result.comparison,
                                             failed_->second.text)
                             : ViewOf(trace, test_.title);
    WriteWholeFile(path.replace_extension(".html"), HtmlReport({{view}, std::nullopt}));
    return path;
  }

  [[nodiscard]] std::string FileName() const {
    return BaselineFileName(test_.suite, test_.name, "");
  }

 private:
  [[nodiscard]] CallSite Site(int line) const { return {test_.request.program.c_str(), line}; }

  BaselineTest test_;
  TestBaselines baselines_;
  std::optional<std::pair<Recording, CheckedBaseline>> failed_;  // The latest that did.
};

void BindBaselines(nb::module_& module) {
  using Tolerance = std::optional<double>;
  nb::class_<BaselineSpec>(module, "BaselineSpec")
      .def(nb::init<>())
      .def_rw("name", &BaselineSpec::name)
      .def_rw("strict", &BaselineSpec::strict)
      .def("add_for_timing",
           [](BaselineSpec& spec, double tolerance) {
             spec.rules.figures.push_back({"*", tolerance, /*only_timing=*/true});
           })
      .def(
          "add_for_figures",
          [](BaselineSpec& spec, const std::string& glob, Tolerance tolerance) {
            spec.rules.figures.push_back({glob, tolerance});
          },
          "glob"_a, "tolerance"_a.none())
      .def(
          "add_for_structure",
          [](BaselineSpec& spec, const std::string& glob, Tolerance share) {
            spec.rules.structure.push_back({glob, share});
          },
          "glob"_a, "share"_a.none());
  nb::class_<BaselineOutcome>(module, "BaselineOutcome")
      .def_ro("passes", &BaselineOutcome::passes)
      .def_ro("verdict", &BaselineOutcome::verdict)
      .def_prop_ro("text", [](const BaselineOutcome& outcome) { return Message(outcome.text); })
      .def_ro("file", &BaselineOutcome::file)
      .def_ro("figures", &BaselineOutcome::figures)
      .def_ro("why_no_counters", &BaselineOutcome::why_no_counters)
      .def_ro("is_unjudged", &BaselineOutcome::is_unjudged);
  nb::class_<PythonTest>(module, "Test")
      .def(nb::init<std::string, std::string, std::string, bool, Path, Path, Path, Path,
                    const CommandOf&, const Path&>(),
           nb::kw_only(), "suite"_a, "name"_a, "title"_a, "has_namesake"_a, "source"_a,
           "baselines"_a, "candidates"_a, "project"_a, "command_of"_a, "working_folder"_a)
      .def("check_baseline", &PythonTest::CheckBaseline, WithoutGil())
      .def("report_failure", &PythonTest::ReportFailure)
      .def("file_name", &PythonTest::FileName);
  module.def("baseline_file_name", [](const std::string& suite, const std::string& test) {
    return BaselineFileName(suite, test, "");
  });
  module.def("test_part_of", [](const std::string& file_name) { return TestPartOf(file_name); });
  module.def("title_of_baseline", &TitleOfBaseline);
}

// It keeps the texts that the audit points to.
class PythonAudit {
 public:
  PythonAudit(const Path& known_file, const Words& rules, const Path& results_folder)
      : known_file_(known_file),
        results_folder_(results_folder),
        rules_(ListOf(rules)),
        audit_({"pytest", "pytest", rules_.c_str(), known_file_.c_str(), results_folder_.c_str(),
                /*folder_is_of_one_run=*/true},
               [] { return false; }) {}

  SuiteAudit& audit() { return audit_; }

 private:
  static std::string ListOf(const Words& rules) {
    std::string list;
    for (const std::string& rule : rules)
      list.append(list.empty() ? "" : ";") += Word(MemberNamed<AuditRule>(rule));
    return list;
  }

  std::string known_file_;
  std::string results_folder_;
  std::string rules_;
  SuiteAudit audit_;
};

nb::object MessageOrNone(const char* text) {
  return text != nullptr ? nb::object(Message(text)) : nb::none();
}

void BindAudit(nb::module_& module) {
  using Self = PythonAudit&;
  nb::class_<PythonAudit>(module, "Audit")
      .def(nb::init<const Path&, const Words&, const Path&>())
      .def("add_test", [](Self self, const char* name, const Path& file,
                          bool enabled) { self.audit().AddTest(name, file.c_str(), enabled); })
      .def("begin_test", [](Self self) { self.audit().BeginTest(); })
      .def("allow", [](Self self, const char* rule,
                       const char* function) { self.audit().Allow(rule, function); })
      .def("end_test",
           [](Self self, const char* name, const Path& file, int line, bool passed) {
             return MessageOrNone(self.audit().EndTest(name, file.c_str(), line, passed));
           })
      .def("judge_so_far",
           [](Self self, const char* name, const Path& file, int line, bool passed) {
             return MessageOrNone(self.audit().JudgeSoFar(name, file.c_str(), line, passed));
           })
      .def("begin_shared", [](Self self) { self.audit().BeginShared(); })
      .def("end_set_up", [](Self self, const char* key) { self.audit().EndSetUp(key); })
      .def("use_shared", [](Self self, const char* key) { self.audit().UseShared(key); })
      .def("end_tear_down",
           [](Self self, const char* key) { return MessageOrNone(self.audit().EndTearDown(key)); })
      .def("child_environment",
           [](Self self) {
             nb::dict variables;
             self.audit().ListVariablesForChildren(
                 [](void* data, const char* name, const char* value) {
                   (*static_cast<nb::dict*>(data))[name] = value;
                 },
                 &variables);
             return variables;
           })
      .def("store", [](Self self) { return MessageOrNone(self.audit().Store()); });
  module.def("summarize_audit", [](const Path& results_folder, bool whole) {
    return Message(SummarizeOneRun(results_folder, whole));
  });
}

void BindRaces(nb::module_& module) {
  using Outcome = TestRaces::Outcome;
  nb::class_<Outcome>(module, "RacesOutcome")
      .def_prop_ro("text", [](const Outcome& outcome) { return Message(outcome.text); })
      .def_ro("operations", &Outcome::operations)
      .def_ro("added_entries", &Outcome::added_entries)
      .def_ro("page", &Outcome::page);
  nb::class_<TestRaces>(module, "Races")
      .def(nb::init<Path>())
      .def("judge", &TestRaces::Judge, WithoutGil())
      .def_static("leave_out", &TestRaces::LeaveOut, WithoutGil());
  module.def("library_to_preload", &LibraryToPreload);
}

void BindTurns(nb::module_& module) {
  module.def("is_being_compared", &IsBeingCompared, WithoutGil());
  module.def("say_test", &SayTest, WithoutGil());
  module.def(
      "say_ended",
      [](const std::string& ending, const std::string& message) {
        SayEnded(MemberNamed<TestEnding>(ending), message);
      },
      WithoutGil());
  module.def("say_done", [] { Say(Says::kDone); }, WithoutGil());
}

}  // namespace

void BindTests(nb::module_& module) {
  BindBaselines(module);
  BindAudit(module);
  BindRaces(module);
  BindTurns(module);
}

}  // namespace gpuexpect::detail
