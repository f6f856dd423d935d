// The findings and the races that are accepted, and which of them an entry excuses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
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

// Programs that share a file may have tests of the same name.
inline std::string TestInProgram(const std::string& program, const std::string& test) {
  return program + ":" + test;
}

struct KnownFinding {
  AuditFinding pattern;
  std::string reason{};
  ExceptedTests except{};
  // By function: from how many call sites it goes on along the chain, if from more than one.
  std::map<std::string, std::size_t> sites{};
  Naming naming = Naming::kFull;

  // A user wrote it, and it is for any number of call sites.
  [[nodiscard]] bool HasGlob() const;
  // It excuses more than was seen, and no user asked for that. An update narrows it.
  [[nodiscard]] bool IsTooWide() const { return naming != Naming::kFull && !HasGlob(); }
  [[nodiscard]] bool IsExact() const { return naming == Naming::kFull && !HasGlob(); }

  [[nodiscard]] bool Covers(const AuditFinding& finding) const {
    return detail::Covers(pattern, finding, naming);
  }
  [[nodiscard]] std::size_t SitesIn(const std::string& function) const;
  void AllowSites(const CallSites& seen);
  // It keeps the reasons and the excepted tests of both.
  void TakeNotesOf(const KnownFinding& other);
};
using KnownFindings = std::vector<KnownFinding>;

// The entry that excuses this finding and nothing else.
KnownFinding EntryFor(const AuditFinding& finding, const CallSites& sites);

// The entries that cover it, in the order of the file.
std::vector<const KnownFinding*> EntriesFor(const KnownFindings& known,
                                            const AuditFinding& finding);

// A function that reaches a known finding from more call sites than its entry has.
struct MoreSites {
  std::string function;
  std::size_t known = 0;
  std::set<std::string> seen;
};

// Whether a finding is accepted, or else what keeps an entry that covers it from doing so.
struct Acceptance {
  const KnownFinding* entry = nullptr;
  bool excepted = false;  // The entry does not hold for this test.
  std::optional<MoreSites> more_sites;
};

// `entries` cover the finding. `lacks_own_stream` says that the test ran to its end, and never
// reached the finding's chain on a stream of its own.
Acceptance Accept(const std::vector<const KnownFinding*>& entries, const CallSites& sites,
                  const std::string& test_in_program = "", bool lacks_own_stream = false);

}  // namespace gpuexpect::detail
