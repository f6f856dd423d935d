#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace gpuexpect::detail {

// The program's exit status.
enum class Status : std::uint8_t { kHolds = 0, kFailed = 1, kCannotJudge = 2 };

// A failure is one whatever else could not be judged.
inline Status Worse(Status a, Status b) {
  return a == Status::kHolds || b == Status::kFailed ? b : a;
}

using SelectorPair = std::pair<std::string, std::string>;

struct SummaryArguments {
  std::string trace;
  std::optional<std::string> range;
  bool json = false;
  SelectorPair overlap{"copies", "kernels"};
};

struct KernelsArguments {
  std::string trace;
  std::optional<std::string> range;
  std::optional<std::string> glob;
};

struct CheckArguments {
  std::vector<std::string> traces;
  std::optional<std::string> range;
  std::optional<std::string> each;  // A range too.
  std::size_t skip = 0;             // Of its occurrences.
  std::optional<std::string> baseline;
  bool update = false;
  bool just_recorded = false;
  bool strict = false;
  std::optional<std::pair<std::string, std::string>>
      candidates;                                               // Their folder, and the project's.
  std::vector<std::pair<std::string, std::string>> tolerances;  // Figures and a number.
  std::vector<std::string> ignored;
  std::vector<std::pair<std::string, std::string>> count_tolerances;  // Entries and a number.
  std::vector<std::string> ignored_structure;
  std::optional<std::string> program;  // The file that was recorded, if it is known.
  bool async = false;
  bool no_leaks = false;
  std::vector<std::string> allowed;
  std::vector<std::pair<std::string, std::string>> most_counts;  // A selector and a number.
  std::vector<std::tuple<std::string, std::string, double>> min_overlaps;
  std::vector<SelectorPair> befores;
  std::vector<SelectorPair> independents;
};

struct RecordArguments {
  std::optional<std::string> output;
  std::optional<std::string> hold;
  std::optional<std::string> only;
  std::optional<std::string> each;
  bool all_calls = false;
  std::size_t skip = 0;
  bool sample = false;
  bool races = false;  // Its accesses, in place of its times.
  std::string cubins;  // A folder that the program is to leave them in.
  std::vector<std::string> program;
};

struct CodeArguments {
  std::vector<std::string> files;
  std::vector<std::string> against;
  std::optional<std::string> baseline;
  bool update = false;
  std::string architectures = "*";
  std::optional<std::string> json;
  std::optional<std::string> markdown;
};

struct RacesArguments {
  std::vector<std::string> traces;
  std::optional<std::string> known;
  bool update = false;
  bool skip_if_idle = false;  // A test need not use the GPU.
};

struct ReportArguments {
  std::string trace;
  std::optional<std::string> range;
  std::string output;
  std::optional<std::string> against;
  std::optional<std::string> format;
};

struct AcceptArguments {
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::vector<std::string> tests;
};

struct AuditArguments {
  std::vector<std::string> folders;
  std::optional<std::string> known;
  bool update = false;
  bool all = false;
};

struct CompareArguments {
  std::string old_build;
  std::string new_build;
  std::optional<double> threshold;
  std::optional<double> host_threshold;
  std::optional<std::size_t> most_pairs;
  double timeout_seconds = 60;
  std::optional<std::string> filter;
  std::string programs = "*";
  bool cold_l2 = false;
  bool strict = false;
  std::optional<std::string> json;
  std::optional<std::string> markdown;
  std::optional<std::string> html;
  std::vector<std::string> passed_on;
};

struct ExportArguments {
  std::string folder;
  std::string format;
  std::optional<std::string> output;
};

// Each prints to standard output, and throws Error on bad input.
Status RunSummary(const SummaryArguments& arguments);
Status RunKernels(const KernelsArguments& arguments);
Status RunCheck(const CheckArguments& arguments);
Status RunReport(const ReportArguments& arguments);
// These three return an exit status of their own.
int RunRecord(const RecordArguments& arguments);
int RunTest(RecordArguments record, CheckArguments check);
int RunRaces(RecordArguments record, const RacesArguments& arguments);
Status RunAccept(const AcceptArguments& arguments);
Status RunAudit(const AuditArguments& arguments);
Status RunCompare(const CompareArguments& arguments);
Status RunCode(CodeArguments arguments);
Status RunExport(const ExportArguments& arguments);
Status RunOrphans(const std::optional<std::string>& build);
Status RunGpus();
// Examines the trace if one is given, and otherwise this machine.
Status RunDoctor(const std::optional<std::string>& trace);

}  // namespace gpuexpect::detail
