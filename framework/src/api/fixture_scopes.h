// Says which tests each thing that an audit sees counts for, where tests share fixtures.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "capture/audit_capture.h"

namespace gpuexpect::detail {

struct AuditedTest {
  using Allowances = std::vector<std::pair<std::string /*rule*/, std::string /*function*/>>;

  std::string name;
  bool passed = false;
  Allowances allowed;
};

// Its methods are those of SuiteAudit. They throw what AuditCapture throws.
class FixtureScopes {
 public:
  struct TearDown {
    std::vector<Sighting> sightings;
    std::vector<AuditedTest> users;
  };

  explicit FixtureScopes(AuditCapture& capture) : capture_(capture) {}

  void BeginTest();
  void UseShared(const std::string& key);
  // These two return what counts for the test and has not been returned yet.
  std::vector<Sighting> SoFar();
  std::vector<Sighting> EndTest(const AuditedTest& test);

  void BeginShared();
  void EndSetUp(const std::string& key);
  TearDown EndTearDown(const std::string& key);

 private:
  // A test, or the set-up or the teardown of a shared fixture.
  struct Scope {
    std::vector<Sighting> sightings;
    std::uint64_t blocks = 0;  // As they were set aside.
  };
  struct Fixture {
    Scope set_up;
    std::vector<AuditedTest> users;
  };

  // These three are for the innermost scope, if there is one.
  void Pause();
  void Resume();
  std::vector<Sighting> Close();

  AuditCapture& capture_;
  std::vector<Scope> open_;  // The last is being watched.
  std::map<std::string, Fixture> fixtures_;
  std::set<std::string> used_;  // By the running test.
};

}  // namespace gpuexpect::detail
