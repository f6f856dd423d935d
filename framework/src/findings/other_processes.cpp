#include "findings/other_processes.h"

#include <algorithm>
#include <utility>

#include "support/output_file.h"

namespace gpuexpect::detail {
namespace {

std::filesystem::path DigestFile(const std::filesystem::path& folder, const std::string& program) {
  return folder / (program + ".digest");
}

AuditResults LoadDigest(const std::filesystem::path& folder, const std::string& program) {
  const std::filesystem::path file = DigestFile(folder, program);
  return std::filesystem::exists(file) ? LoadAuditResultsFile(file) : AuditResults();
}

void AddTo(MetElsewhere& met, const AuditResults::Test& test) {
  for (const auto& [finding, sites] : test.findings) AddCallSites(met.sites[finding], sites);
  met.renames.insert(test.renames.begin(), test.renames.end());
}

// A rename that any program has reported is no news, but each program keeps its own call sites.
AuditResults::Test NewsOf(const AuditResults::Test& test, SitesByFinding& sites, Renames& renames) {
  AuditResults::Test news;
  for (const auto& [finding, its_sites] : test.findings) {
    for (const auto& [function, lines] : its_sites) {
      for (const std::string& line : lines) {
        if (sites[finding][function].insert(line).second)
          news.findings[finding][function].insert(line);
      }
    }
  }
  for (const auto& rename : test.renames) {
    if (renames.insert(rename).second) news.renames.insert(rename);
  }
  return news;
}

}  // namespace

MetElsewhere ExchangeWithOtherProcesses(const AuditResults& results,
                                        const std::filesystem::path& results_folder) {
  const ChangeLock lock(DigestFile(results_folder, results.program));
  AuditResults digest = LoadDigest(results_folder, results.program);
  if (digest.build != results.build || digest.known_file != results.known_file) {
    digest = {results.program,
              results.sharers,
              results.known_file,
              results.rules,
              results.build,
              0,
              0,
              {},
              {}};
    digest.executable = results.executable;
  }
  digest.time = results.time;
  for (const auto& [name, test] : results.tests) digest.tests.erase(name);
  MetElsewhere met;
  for (const auto& [name, test] : digest.tests) AddTo(met, test);
  SitesByFinding own_sites = met.sites;

  for (const std::string& program : results.sharers) {
    if (program == results.program) continue;
    const AuditResults other = LoadDigest(results_folder, program);
    // Lines may have moved since a program that was built later.
    if (other.known_file != results.known_file ||
        other.time < std::max(results.BuiltAt(), other.BuiltAt()))
      continue;
    for (const auto& [name, test] : other.tests) AddTo(met, test);
  }

  Renames renames = met.renames;
  for (const auto& [name, test] : results.tests) {
    AuditResults::Test news = NewsOf(test, own_sites, renames);
    if (!news.findings.empty() || !news.renames.empty()) digest.tests[name] = std::move(news);
  }
  SaveAuditResultsFile(digest, DigestFile(results_folder, results.program));
  return met;
}

std::vector<std::filesystem::path> ExecutablesOfSharers(
    const AuditResults& results, const std::filesystem::path& results_folder) {
  std::vector<std::filesystem::path> files;
  for (const std::string& program : results.sharers) {
    if (program == results.program) continue;
    const std::filesystem::path last = LoadDigest(results_folder, program).executable;
    files.push_back(last.empty() ? results.executable.parent_path() / program : last);
  }
  return files;
}

}  // namespace gpuexpect::detail
