// What the listener of gpuexpect_audit asks of the library. That listener is compiled with the
// user's own flags, so only plain C++11 types cross here.
#pragma once

namespace gpuexpect {
namespace detail {

// Lists have a semicolon between their items, as CMake's do.
struct AuditSetUp {
  const char* program;
  const char* sharers;  // All the programs that use `known_file`, this one too.
  const char* rules;
  const char* known_file;
  const char* results_folder;
  // The caller sums up what is in it, so GPUEXPECT_REPORTS must not take its place.
  bool folder_is_of_one_run;
};

// Methods that return text give the message of a failure, or null. It lasts until the next call.
class SuiteAudit {
 public:
  // `in_static_initializer` says whether the calling thread is initialising a static variable.
  SuiteAudit(const AuditSetUp& set_up, bool (*in_static_initializer)());
  ~SuiteAudit();
  SuiteAudit(const SuiteAudit&) = delete;
  SuiteAudit& operator=(const SuiteAudit&) = delete;

  // For each of the program's tests, before any begins. It may be filtered out or disabled.
  void AddTest(const char* name, const char* file, bool enabled);

  // It forgets what has not been judged since the last one.
  void BeginTest();
  // The running test may break that rule below a function that matches the glob.
  void Allow(const char* rule, const char* function);
  // `passed` is false for a test that was skipped too.
  const char* EndTest(const char* name, const char* file, int line, bool passed);
  // The same, but the test goes on, so nothing is a leak yet.
  const char* JudgeSoFar(const char* name, const char* file, int line, bool passed);

  // What a fixture does that several tests share counts for each of them, and so never for
  // whichever comes first or last. Its blocks are leaks if they outlive its teardown. One of the
  // two Ends follows each BeginShared, inside a test or between tests. `key` names the fixture.
  void BeginShared();
  void EndSetUp(const char* key);
  const char* EndTearDown(const char* key);
  // The running test uses it, if it has been set up.
  void UseShared(const char* key);

  // Calls `set` with each variable that a child process needs in its environment to be followed.
  void ListVariablesForChildren(void (*set)(void* data, const char* name, const char* value),
                                void* data);

  // Stores the results so far, and prints the summary if they are the whole program's.
  const char* Finish();
  // In place of that, for SummarizeOneRun. Returns a line that says why the tests were not audited,
  // or null. Throws Error.
  const char* Store();

 private:
  class State;
  State* state_;
};

}  // namespace detail
}  // namespace gpuexpect
