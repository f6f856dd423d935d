// What a report shows, whatever its format.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/order/direct_edges.h"
#include "report/html/lanes.h"
#include "report/kernel_view.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

struct Comparison;

// Something worth a look, and where it is. Both places are kNone if it has none.
struct Remark {
  std::string title;
  std::string text;
  Index op = kNone;
  Index call = kNone;
};

struct RunView {
  std::string name;
  Pass pass;  // One run of the body, or a whole program. The indices below are into it.
  std::vector<Lane> lanes;
  std::vector<std::pair<std::string, std::string>> facts;
  std::vector<std::string> caveats;  // What the trace cannot show.
  std::vector<Remark> findings;
  std::vector<Index> waiting_calls;
  KernelViews kernels;  // Empty unless counters or samples were asked for.
  // These are empty if the order is not known.
  std::vector<DirectEdge> edges;  // To operations and to calls, all in scope.
  std::vector<Index> critical_ops;
  std::vector<Index> critical_calls;
  std::vector<Nanos> slack;  // By operation.
  // These are empty unless a baseline has failed.
  std::string verdict;
  std::vector<Remark> causes;
  std::vector<Index> changed_ops;
  std::vector<Index> changed_calls;
};

struct Changes {
  bool compared = false;
  std::vector<Remark> structure;                    // With places in the newer run.
  std::vector<std::array<std::string, 5>> figures;  // Name, before, now, change and verdict.
  std::vector<std::string> caveats;
};

struct Report {
  std::vector<RunView> runs;  // The second, if any, is the one it is compared against.
  std::optional<Changes> changes;
};

// Missing evidence becomes a caveat. Throws CannotJudge only if there is nothing to draw.
RunView ViewOf(const Trace& trace, std::string name);
// The same with the message of a baseline's failure, and with marks on what has changed.
RunView ViewOfFailure(const Trace& trace, std::string name, const Comparison& comparison,
                      std::string verdict);
Changes ChangesBetween(const Trace& before, const Trace& now);

// One file that needs no network. It quotes the blamed lines of those source files that are here.
std::string HtmlReport(const Report& report);
std::string MarkdownReport(const Report& report);
// The JSON trace format that Perfetto and chrome://tracing open.
std::string PerfettoReport(const Report& report);

}  // namespace gpuexpect::detail
