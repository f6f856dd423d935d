// ctest starts a process for each test, and a new call site may be reached by another test than the
// known one. Reading all the others' results in each process would take too long, so each program
// keeps a digest of them: every call site and rename once, with the first test that met it.
#pragma once

#include <filesystem>
#include <vector>

#include "findings/audit_results.h"

namespace gpuexpect::detail {

// What the other processes of the same build have met.
struct MetElsewhere {
  SitesByFinding sites;
  Renames renames;
};

// Puts these results into their program's digest, in place of earlier runs of the same tests. Of
// two processes that do so at once, one sees the other. Throws Error.
MetElsewhere ExchangeWithOtherProcesses(const AuditResults& results,
                                        const std::filesystem::path& results_folder);

// Where the programs that share the file may be: where each last ran, or else beside this one.
// Throws Error.
std::vector<std::filesystem::path> ExecutablesOfSharers(
    const AuditResults& results, const std::filesystem::path& results_folder);

}  // namespace gpuexpect::detail
