#include "api/suite_audit.h"

#include <fmt/format.h>
#include <gpuexpect/record.h>

#include <algorithm>
#include <iostream>
#include <sstream>

#include "api/program_audit.h"
#include "capture/audit_capture.h"
#include "processes/build_id.h"
#include "processes/run_again.h"
#include "report/ci/github.h"
#include "report/text/audit_text.h"
#include "support/settings.h"
#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

std::vector<std::string> ItemsOf(const char* list) {
  std::vector<std::string> items;
  std::istringstream text(list);
  for (std::string item; std::getline(text, item, ';');) items.push_back(item);
  return items;
}

std::filesystem::path KnownFile(const AuditSetUp& set_up) {
  return std::filesystem::absolute(TextSetting("GPUEXPECT_KNOWN").value_or(set_up.known_file));
}

std::filesystem::path ResultsFolder(const AuditSetUp& set_up) {
  const std::optional<std::string> reports = TextSetting("GPUEXPECT_REPORTS");
  return reports ? std::filesystem::absolute(*reports) / kAuditFolderName : set_up.results_folder;
}

AuditResults ResultsToFill(const AuditSetUp& set_up) {
  AuditResults results;
  results.program = set_up.program;
  results.sharers = ItemsOf(set_up.sharers);
  results.known_file = KnownFile(set_up);
  for (const std::string& word : ItemsOf(set_up.rules)) {
    const std::optional<AuditRule> rule = FromWord<AuditRule>(word);
    if (!rule) throw Error(fmt::format("{:?} is not a rule of the audit", word));
    results.rules.insert(*rule);
  }
  results.build = BuildIdOfThisProgram();
  return results;
}

}  // namespace

class SuiteAudit::State {
 public:
  struct Test {
    std::string name;
    std::string file;
    bool enabled = false;
  };

  State(const AuditSetUp& set_up, bool (*in_static_initializer)())
      : set_up_(set_up), in_static_initializer_(in_static_initializer) {}

  void BeginTest() {
    if (!std::exchange(started_, true) && !IsRunAgain()) fault_ = ErrorOf([this] { Start(); });
    if (capture_) capture_->BeginTest();
    allowed.clear();
  }

  const char* EndTest(const char* name, CallSite site, bool passed) {
    failure_ = fault_ ? fault_ : ErrorOf([&] { Judge(name, site, passed); });
    return failure_ ? failure_->c_str() : nullptr;
  }

  const char* Finish() {
    failure_ = ErrorOf([this] {
      if (const std::optional<std::string> line = UnauditedLine()) {
        std::cout << *line << '\n';
      } else if (audit_) {
        std::cout << audit_->Finish();
      }
      std::cout.flush();
    });
    return failure_ ? failure_->c_str() : nullptr;
  }

  const char* Store() {
    failure_ = UnauditedLine();
    if (!failure_ && audit_) audit_->Store();
    return failure_ ? failure_->c_str() : nullptr;
  }

  std::vector<Test> tests;
  std::vector<std::pair<std::string, std::string>> allowed;  // Rules, and globs for functions.

 private:
  std::optional<std::string> UnauditedLine() {
    // Tests that found no GPU may have passed all the same, and then made none of their calls.
    if (capture_ && !why_unaudited_) why_unaudited_ = WhyNoGpu();
    if (!why_unaudited_) return std::nullopt;
    return "gpuexpect: the tests were not audited: " + *why_unaudited_;
  }

  [[nodiscard]] bool IsAllowed(const Sighting& sighting) const {
    return std::any_of(allowed.begin(), allowed.end(), [&](const auto& allowance) {
      const auto matches = [&](const SourceLocation& frame) {
        return MatchesFunction(allowance.second, frame.function);
      };
      return allowance.first == Word(sighting.rule) &&
             std::any_of(sighting.frames.begin(), sighting.frames.end(), matches);
    });
  }

  template <typename Step>
  static std::optional<std::string> ErrorOf(const Step& step) try {
    step();
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }

  // Not before the first test, so that a program which only lists its tests pays nothing.
  void Start() {
    if (SwitchSetting("GPUEXPECT_DISABLE")) {
      why_unaudited_ = WhyNoGpu();
      return;
    }
    AuditResults results = ResultsToFill(set_up_);
    const bool updates = SwitchSetting("GPUEXPECT_UPDATE");
    const AuditOptions options{results.rules, in_static_initializer_};
    why_unaudited_ = ErrorOf([&] { capture_.emplace(options); });
    if (why_unaudited_) return;
    audit_.emplace(std::move(results), ResultsFolder(set_up_), updates);
    for (const Test& test : tests) audit_->AddTest(test.name, test.file, test.enabled);
  }

  // Throws Error with the test's failure.
  void Judge(const char* name, CallSite site, bool passed) {
    std::vector<Sighting> sightings = capture_ ? capture_->EndTest() : std::vector<Sighting>();
    sightings.erase(std::remove_if(sightings.begin(), sightings.end(),
                                   [this](const Sighting& one) { return IsAllowed(one); }),
                    sightings.end());
    // Only now, since asking starts CUDA, and the test may mean to set it up or to fork first.
    if (SwitchSetting(kRequireGpu) && !IsRunAgain()) {
      if (const std::optional<std::string> reason = why_unaudited_ ? why_unaudited_ : WhyNoGpu())
        throw Error(FailureUnder(kRequireGpu, "the test was not audited: " + *reason).value_or(""));
    }
    if (!audit_) return;
    const std::map<AuditFinding, NewFinding> failing = audit_->AddRun(name, passed, sightings);
    if (failing.empty()) return;
    const std::string message = NewFindingsText(failing, audit_->known_file());
    const FindingPlace& first = failing.begin()->second.place;
    Annotate(Severity::kError, name, message, nullptr,
             first.line > 0 ? CallSite{first.file.c_str(), first.line} : site);
    throw Error(message);
  }

  const AuditSetUp set_up_;
  bool (*const in_static_initializer_)();
  bool started_ = false;
  std::optional<std::string> fault_;  // It fails every test.
  std::optional<std::string> why_unaudited_;
  std::optional<AuditCapture> capture_;
  std::optional<ProgramAudit> audit_;
  std::optional<std::string> failure_;
};

SuiteAudit::SuiteAudit(const AuditSetUp& set_up, bool (*in_static_initializer)())
    : state_(new State(set_up, in_static_initializer)) {}

void SuiteAudit::AddTest(const char* name, const char* file, bool enabled) {
  state_->tests.push_back({name, file != nullptr ? file : "", enabled});
}

void SuiteAudit::BeginTest() { state_->BeginTest(); }

void SuiteAudit::Allow(const char* rule, const char* function) {
  state_->allowed.emplace_back(rule, function);
}

const char* SuiteAudit::EndTest(const char* name, const char* file, int line, bool passed) {
  return state_->EndTest(name, {file, line}, passed);
}

const char* SuiteAudit::Finish() { return state_->Finish(); }

const char* SuiteAudit::Store() { return state_->Store(); }

}  // namespace gpuexpect::detail
