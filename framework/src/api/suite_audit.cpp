#include "api/suite_audit.h"

#include <fmt/format.h>
#include <gpuexpect/record.h>

#include <algorithm>
#include <iostream>
#include <sstream>

#include "api/fixture_scopes.h"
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
  if (!reports || set_up.folder_is_of_one_run) return set_up.results_folder;
  return std::filesystem::absolute(*reports) / kAuditFolderName;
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

  explicit State(const AuditSetUp& set_up) : set_up_(set_up) {}

  void BeginTest() {
    Watch([](FixtureScopes& scopes) { scopes.BeginTest(); });
    allowed.clear();
  }

  // An error here fails every test from then on.
  template <typename Step>
  void Watch(const Step& step) {
    if (!std::exchange(started_, true) && !IsRunAgain()) fault_ = ErrorOf([this] { Start(); });
    if (scopes_ && !fault_) fault_ = ErrorOf([&] { step(*scopes_); });
  }

  const char* Judge(const char* name, CallSite site, bool passed, bool ends) {
    failure_ = fault_ ? fault_ : ErrorOf([&] { JudgeTest({name, passed, allowed}, site, ends); });
    return failure_ ? failure_->c_str() : nullptr;
  }

  const char* EndTearDown(const char* key) {
    FixtureScopes::TearDown done;
    Watch([&](FixtureScopes& scopes) { done = scopes.EndTearDown(key); });
    failure_ = ErrorOf([&] {
      if (done.sightings.empty() || !IsWatching()) return;
      Failing failing;
      for (const AuditedTest& user : done.users) failing.merge(AddRun(user, done.sightings));
      FailFor(failing, "teardown", {});
    });
    return failure_ ? failure_->c_str() : nullptr;
  }

  std::map<std::string, std::string> VariablesForChildren() {
    return capture_ ? capture_->VariablesForChildren() : std::map<std::string, std::string>();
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
  AuditedTest::Allowances allowed;

 private:
  using Failing = std::map<AuditFinding, NewFinding>;

  bool IsWatching() {
    if (capture_ && !why_unaudited_) why_unaudited_ = capture_->WhyNoCupti();
    if (why_unaudited_) audit_.reset();
    return audit_.has_value();
  }

  // Tests that found no GPU may have passed all the same, and then made none of their calls.
  std::optional<std::string> WhyUnaudited() {
    return IsWatching() && capture_ ? capture_->WhyNoDeviceHere() : why_unaudited_;
  }

  std::optional<std::string> UnauditedLine() {
    const std::optional<std::string> reason = WhyUnaudited();
    if (!reason) return std::nullopt;
    return "gpuexpect: the tests were not audited: " + *reason;
  }

  static bool IsAllowed(const Sighting& sighting, const AuditedTest& test) {
    return std::any_of(test.allowed.begin(), test.allowed.end(), [&](const auto& allowance) {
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
    why_unaudited_ = ErrorOf([&] { scopes_.emplace(capture_.emplace(results.rules)); });
    if (why_unaudited_) return;
    audit_.emplace(std::move(results), ResultsFolder(set_up_), updates);
    for (const Test& test : tests) audit_->AddTest(test.name, test.file, test.enabled);
  }

  // Throws Error with the test's failure.
  void JudgeTest(const AuditedTest& test, CallSite site, bool ends) {
    std::vector<Sighting> sightings;
    if (scopes_) sightings = ends ? scopes_->EndTest(test) : scopes_->SoFar();
    if (SwitchSetting(kRequireGpu) && !IsRunAgain()) {
      if (const std::optional<std::string> reason = WhyUnaudited())
        throw Error(FailureUnder(kRequireGpu, "the test was not audited: " + *reason).value_or(""));
    }
    if (IsWatching()) FailFor(AddRun(test, std::move(sightings)), test.name, site);
  }

  Failing AddRun(const AuditedTest& test, std::vector<Sighting> sightings) {
    sightings.erase(std::remove_if(sightings.begin(), sightings.end(),
                                   [&](const Sighting& one) { return IsAllowed(one, test); }),
                    sightings.end());
    return audit_ ? audit_->AddRun(test.name, test.passed, sightings) : Failing();
  }

  void FailFor(const Failing& failing, const std::string& name, CallSite site) {
    if (failing.empty() || !audit_) return;
    const std::string message = NewFindingsText(failing, audit_->known_file());
    const FindingPlace& first = failing.begin()->second.place;
    Annotate(Severity::kError, name, message, nullptr,
             first.line > 0 ? CallSite{first.file.c_str(), first.line} : site);
    throw Error(message);
  }

  const AuditSetUp set_up_;
  bool started_ = false;
  std::optional<std::string> fault_;  // It fails every test.
  std::optional<std::string> why_unaudited_;
  std::optional<AuditCapture> capture_;
  std::optional<FixtureScopes> scopes_;
  std::optional<ProgramAudit> audit_;
  std::optional<std::string> failure_;
};

SuiteAudit::SuiteAudit(const AuditSetUp& set_up, bool (*in_static_initializer)())
    : state_(new State(set_up)) {
  // Now, because the child of a death test runs its test without telling any listener.
  SetStaticInitializerProbe(in_static_initializer);
}

SuiteAudit::~SuiteAudit() { delete state_; }

void SuiteAudit::AddTest(const char* name, const char* file, bool enabled) {
  state_->tests.push_back({name, file != nullptr ? file : "", enabled});
}

void SuiteAudit::BeginTest() { state_->BeginTest(); }

void SuiteAudit::Allow(const char* rule, const char* function) {
  state_->allowed.emplace_back(rule, function);
}

const char* SuiteAudit::EndTest(const char* name, const char* file, int line, bool passed) {
  return state_->Judge(name, {file, line}, passed, /*ends=*/true);
}

const char* SuiteAudit::JudgeSoFar(const char* name, const char* file, int line, bool passed) {
  return state_->Judge(name, {file, line}, passed, /*ends=*/false);
}

void SuiteAudit::BeginShared() {
  state_->Watch([](FixtureScopes& scopes) { scopes.BeginShared(); });
}

void SuiteAudit::EndSetUp(const char* key) {
  state_->Watch([&](FixtureScopes& scopes) { scopes.EndSetUp(key); });
}

const char* SuiteAudit::EndTearDown(const char* key) { return state_->EndTearDown(key); }

void SuiteAudit::UseShared(const char* key) {
  state_->Watch([&](FixtureScopes& scopes) { scopes.UseShared(key); });
}

void SuiteAudit::ListVariablesForChildren(void (*set)(void* data, const char* name,
                                                      const char* value),
                                          void* data) {
  for (const auto& [name, value] : state_->VariablesForChildren())
    set(data, name.c_str(), value.c_str());
}

const char* SuiteAudit::Finish() { return state_->Finish(); }

const char* SuiteAudit::Store() { return state_->Store(); }

}  // namespace gpuexpect::detail
