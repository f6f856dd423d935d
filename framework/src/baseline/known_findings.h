// The file of findings that an audit lets pass.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "analysis/audit_findings.h"

namespace gpuexpect::detail {

struct KnownFinding {
  AuditFinding pattern;
  std::string reason;
};
using KnownFindings = std::vector<KnownFinding>;

// None if there is no such file. Throws Error.
KnownFindings LoadKnownFindings(const std::filesystem::path& path);

// The first entry that covers it, or null.
const KnownFinding* FindEntry(const KnownFindings& known, const AuditFinding& finding);

// As a line of the file.
std::string EntryText(const KnownFinding& entry);

struct KnownFindingsChange {
  KnownFindings added;
  KnownFindings removed;
};

// Adds the findings that no entry covers, and removes the entries with the patterns of `unseen`.
// Other processes may do so at the same time. Throws Error.
KnownFindingsChange UpdateKnownFindings(const std::filesystem::path& path,
                                        const std::vector<AuditFinding>& findings,
                                        const KnownFindings& unseen);

}  // namespace gpuexpect::detail
