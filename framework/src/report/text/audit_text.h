#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "findings/audit_summary.h"

namespace gpuexpect::detail {

// The line to point at, and a description: the call, its place and chain, and on a second line what
// is wrong with it and what to do.
FindingPlace PlaceOf(const Sighting& sighting);

std::string MoreSitesText(const MoreSites& more);
// A space before each sentence on what an update did beside adding and removing entries.
std::string OtherChangesText(const KnownChange& change);

// The failure of a test that made these.
std::string NewFindingsText(const std::map<AuditFinding, NewFinding>& findings,
                            const std::filesystem::path& known_file);

// It lists all new findings, and at most `most_listed` in each other list.
std::string AuditSummaryText(const AuditSummary& summary, std::size_t most_listed);

// Under GitHub Actions: a section of the job summary, and annotations for the new findings that the
// most tests meet, unless those tests have made their own, and for the entries no longer seen.
enum class AnnotateNew : bool { kNo, kYes };
void NoteAuditOnGithub(const AuditSummary& summary, AnnotateNew annotate_new);

}  // namespace gpuexpect::detail
