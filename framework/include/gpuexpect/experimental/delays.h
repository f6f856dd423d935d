// Finds a missing wait that no expectation names, by holding back one stream at a time.
// Everything in gpuexpect::experimental may still change.
#pragma once

#include <gpuexpect/record.h>

#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

namespace gpuexpect::experimental {

struct DelayReport {
  std::optional<std::string> why_not_run;
  std::vector<std::string>
      breaking_streams;  // Whose delay made the results wrong, as messages name them.
  std::string explanation;
};

std::ostream& operator<<(std::ostream& out, const DelayReport& report);

// Runs `body` once for each stream it puts work on, holding that stream back until the body waits
// for it and the others have run ahead.
//
// `body` enqueues its work, waits for it the way a real caller would, and returns whether the
// results are right. Clear the results in options.BeforeEach, or an earlier run's will pass for
// new.
DelayReport DelayEachStream(const Options& options, const std::function<bool()>& body,
                            detail::CallSite site = detail::CallSite::Here());

}  // namespace gpuexpect::experimental
