#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gpuexpect/core.h>

#include <utility>

#include "analysis/order/order_graph.h"
#include "analysis/timing/timing.h"
#include "analysis/waits/waits.h"
#include "capture/access_capture.h"
#include "capture/capture.h"
#include "capture/cuda/pageable_download.h"
#include "cli/commands.h"
#include "formats/import/load_trace.h"
#include "report/markup.h"
#include "report/text/phrases.h"
#include "support/settings.h"
#include "trace/evidence.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

class Findings {
 public:
  // Prints what `examine` returns, or the Error it throws. Returns whether all is well.
  template <typename Examine>
  bool Add(const char* subject, Examine examine) {
    try {
      fmt::print("ok      {:<8}{}\n", subject, examine());
      return true;
    } catch (const Error& error) {
      fmt::print("PROBLEM {:<8}{}\n", subject, error.what());
      status_ = Status::kCannotJudge;
      return false;
    }
  }
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_ = Status::kHolds;
};

void Require(const std::optional<std::string>& problem) {
  if (problem) throw Error(*problem);
}

std::string DevicePhrase(const Device& device) {
  return fmt::format("{}, driver for CUDA {}.{}, CUPTI {}", OneLine(device.model),
                     device.driver_version / 1000, device.driver_version % 1000 / 10,
                     device.cupti_version);
}

// Profiling is optional, so lacking it is no problem unless a setting says so.
void ExamineProfiling(const char* subject, const Options& options, const char* success,
                      Findings& findings) {
  const PageableDownload download;
  const std::optional<std::string> reason =
      experimental::WhyNoProfiling(Record(options.Passes(0), [&] { download.Enqueue(); }));
  if (reason && !SwitchSetting(kRequireProfiling)) {
    fmt::print("note    {:<8}{}. Tests that need this skip\n", subject, *reason);
    return;
  }
  findings.Add(subject, [&] {
    Require(reason);
    return success;
  });
}

Status ExamineMachine() {
  Findings findings;
  findings.Add("NVTX", [] {
    Require(WhyNoRanges());
    return "ranges and stream names are recorded";
  });
  const std::optional<std::string> no_sanitizer = WhyNoSanitizer();
  fmt::print("{:<8}{:<8}{}\n", no_sanitizer ? "note" : "ok", "races",
             no_sanitizer.value_or("the Sanitizer API is installed"));
  const bool has_gpu = findings.Add("GPU", [] {
    Require(WhyNoGpu());
    return "the driver starts and sees a device";
  });
  if (!has_gpu) {
    fmt::print(
        "GPU tests skip here, or fail with GPUEXPECT_REQUIRE_GPU=1. Saved recordings work.\n");
    return findings.status();
  }
  const bool can_trace = findings.Add("CUPTI", [] {
    Require(WhyNoTracing());
    return DevicePhrase(CurrentDevice());
  });
  if (can_trace) {
    findings.Add("hold", [] {
      // A round trip through the gates, the watchdog and the activity records.
      const PageableDownload download;
      const Recording run = Record(Options().Passes(1), [&] { download.Enqueue(); });
      if (run.Count(Copies()) != 1 || run.Waits().size() != 1) {
        throw Error("a download into pageable memory was not seen as one copy and one wait");
      }
      return fmt::format("a known wait was found, and its copy timed at {}",
                         FormatNanos(static_cast<double>(run.Span().count())));
    });
    ExamineProfiling("count", experimental::WithCounters(), "hardware counters can be read",
                     findings);
    ExamineProfiling("sample", experimental::WithSampling(), "source lines can be sampled",
                     findings);
  }
  return findings.status();
}

Status ExamineTrace(const Trace& trace) {
  Findings findings;
  findings.Add("GPU", [&] { return DevicePhrase(trace.device); });
  const bool has_records = findings.Add("records", [&] {
    RequireEvidence(HeldPass(trace), Evidence::kEnd);
    return fmt::format("{}, none lost, and {}", Counted(HeldPass(trace).calls.size(), "call"),
                       WorkPhrase(trace));
  });
  if (!has_records) return findings.status();
  const Pass& held = HeldPass(trace);
  findings.Add("waits", [&] {
    return Counted(UnallowedWaits(trace, {}).size(), "wait") +
           (WaitsAreInferred(trace) ? " inferred" : " found");
  });
  findings.Add("order", [&] {
    RequireEvidence(held, Evidence::kAllOrder);
    return "known for " + Counted(OrderGraph(held).tails().size(), "stream");
  });
  findings.Add("NVTX", [&] {
    RequireEvidence(held, Evidence::kRanges);
    return Counted(held.ranges.size(), "range");
  });
  findings.Add("timing", [&] {
    return Counted(PassesWithSameWork(trace).size(), "timed pass", "timed passes");
  });
  if (held.counted || held.sampled) {
    findings.Add("profile", [&] {
      for (const Question question : {Question::kCounters, Question::kSamples})
        RequireToAnswer(held, question);
      return fmt::format("{}, {}", held.counted ? "counters" : "no counters",
                         held.sampled ? "samples" : "no samples");
    });
  }
  return findings.status();
}

std::string EvidenceList(EvidenceSet kinds) {
  std::vector<std::string_view> words;
  for (const Evidence kind : Members<Evidence>()) {
    if (kinds.Contains(kind)) words.push_back(Word(kind));
  }
  return fmt::format("{}", fmt::join(words, ", "));
}

void PrintQuestions() {
  fmt::print(
      "\nThe evidence that each question needs. That after a semicolon is needed only to say "
      "that\nsomething is not there, such as a wait.\n");
  for (const QuestionNeeds& question : kQuestions) {
    const std::string more = EvidenceList(question.to_rule_out);
    fmt::print("  {:<30}{}{}{}\n", question.name, EvidenceList(question.to_answer),
               more.empty() ? "" : "; ", more);
  }
}

void PrintMissingEvidence(const Trace& trace) {
  const Pass* pass = FindDetailedPass(trace);
  if (pass == nullptr) return;
  const char* heading = "\nThe evidence that this recording lacks\n";
  for (const Evidence kind : Members<Evidence>()) {
    if (const std::optional<std::string> reason = WhyMissing(*pass, kind))
      fmt::print("{}  {:<30}{}\n", std::exchange(heading, ""), Word(kind), OneLine(*reason));
  }
}

}  // namespace

Status RunDoctor(const std::optional<std::string>& trace) {
  const std::optional<Trace> loaded = trace ? std::optional(LoadTrace(*trace)) : std::nullopt;
  const Status status = loaded ? ExamineTrace(*loaded) : ExamineMachine();
  PrintQuestions();
  if (loaded) PrintMissingEvidence(*loaded);
  return status;
}

}  // namespace gpuexpect::detail
