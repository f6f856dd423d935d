// The one way in which the file of known findings changes.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <set>
#include <string>

#include "findings/known_findings.h"
#include "findings/renames.h"

namespace gpuexpect::detail {

struct KnownUpdate {
  // Each gets an entry with room for its call sites, unless a glob covers it.
  SitesByFinding seen;
  // Those of `seen` that have no other call sites anywhere, so that their counts may fall.
  std::set<AuditFinding> seen_in_full;
  KnownFindings unseen;    // They are removed.
  KnownFindings replaced;  // They are removed too, since entries for `seen` take their place.
  // A new entry takes its reason from these, and from the file's own that are too wide.
  KnownFindings forerunners;
  // Each entry with a former name gets a twin with the new one, whether or not that was seen.
  Renames renames;
  std::set<std::string> programs;
  // The tests that an entry should now except. Without it, they stay as they are.
  std::function<ExceptedTests(const KnownFinding&)> exceptions_of;
};

struct KnownChange {
  KnownFindings added;
  KnownFindings removed;
  Renames renames;
  std::size_t replaced = 0;
  // Of the entries that stay.
  std::size_t with_other_sites = 0;
  std::size_t with_other_exceptions = 0;
};

// Other processes may do so at the same time. Throws Error.
KnownChange UpdateKnownFile(const std::filesystem::path& path, const KnownUpdate& update);

}  // namespace gpuexpect::detail
