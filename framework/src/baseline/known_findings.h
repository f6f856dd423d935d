// The file of findings that an audit lets pass.
#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "analysis/audit_findings.h"

namespace gpuexpect::detail {

struct KnownFinding {
  AuditFinding pattern;
  std::string reason;
  std::set<std::string> except;  // The tests in which it is not known, as TestInProgram has them.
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

// The first of those that does not except the test, or null.
const KnownFinding* EntryForTest(const std::vector<const KnownFinding*>& entries,
                                 const std::string& test_in_program);

// As a line of the file.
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
    const std::function<std::set<std::string>(const KnownFinding&)>& exceptions_of);

}  // namespace gpuexpect::detail
