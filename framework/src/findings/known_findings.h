// The file of findings that an audit lets pass.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "findings/audit_findings.h"

namespace gpuexpect::detail {

// The streams on which a test reaches the chain of an entry for the default stream.
enum class StreamsUsed : std::uint8_t {
  kOnlyItsOwn,  // The entry does not hold for that test.
  kBoth,        // It holds only while the test still uses a stream of its own there too.
};
using ExceptedTests = std::map<std::string, StreamsUsed>;  // As TestInProgram names them.

struct KnownFinding {
  AuditFinding pattern;
  std::string reason;
  ExceptedTests except;
};
using KnownFindings = std::vector<KnownFinding>;

// None if there is no such file. Throws Error.
KnownFindings LoadKnownFindings(const std::filesystem::path& path);

// Programs that share a file may have tests of the same name.
inline std::string TestInProgram(const std::string& program, const std::string& test) {
  return program + ":" + test;
}

// The entries that cover it, in the order of the file.
std::vector<const KnownFinding*> EntriesFor(const KnownFindings& known,
                                            const AuditFinding& finding);

// The first of those that holds for the test, or null. `lacks_own_stream` says that the test ran to
// its end, and never reached the finding's chain on a stream of its own.
const KnownFinding* EntryForTest(const std::vector<const KnownFinding*>& entries,
                                 const std::string& test_in_program, bool lacks_own_stream);

// As a line of the file, without the tests that it excepts.
std::string EntryText(const KnownFinding& entry);

struct KnownFindingsChange {
  KnownFindings added;
  KnownFindings removed;
  std::size_t with_other_exceptions = 0;  // Of the entries that stay.
};

// Adds the findings that no entry covers, removes the entries with the patterns of `unseen`, and
// asks what each entry now excepts. Other processes may do so at the same time. Throws Error.
KnownFindingsChange UpdateKnownFindings(
    const std::filesystem::path& path, const std::vector<AuditFinding>& findings,
    const KnownFindings& unseen,
    const std::function<ExceptedTests(const KnownFinding&)>& exceptions_of);

}  // namespace gpuexpect::detail
