// A fixture whose tests say what each process of a check records.
#pragma once

#include <vector>

#include "report/text/baseline_text.h"
#include "support/baselines.h"
#include "verdict/baseline/check.h"

class ProcessesTest : public BaselineTest {
 protected:
  struct Judged {
    std::string outcome;  // Such as "fails in 5" or "passes in 1", by the processes that it took.
    std::string text;
    std::map<std::string, std::string> verdicts;  // By figure, with the reason.
    std::string first_doubt;
  };

  // The first is the test's own. The last stands for any further one, unless it has no passes.
  using Traces = std::vector<ge::detail::Trace>;

  Judged Store(const Traces& processes) const {  // NOLINT(modernize-use-nodiscard)
    std::filesystem::remove(file_);
    return Judge(processes, {}, ge::detail::BaselineMode::kUpdate);
  }

  [[nodiscard]] Judged Judge(
      const Traces& processes, const ge::BaselineOptions& options = {},
      ge::detail::BaselineMode mode = ge::detail::BaselineMode::kCheck) const {
    ge::detail::BaselineRequest request;
    request.file = file_;
    request.candidate_folder = candidates_;
    request.mode = mode;
    request.rules = SpecOf(options).rules;
    request.strict = SpecOf(options).strict;
    request.measure_again = [&](std::size_t nth) {
      const ge::detail::Trace& trace = processes[std::min(nth, processes.size() - 1)];
      return trace.passes.empty() ? std::nullopt : std::optional(trace);
    };
    const ge::detail::BaselineResult result = CheckBaseline(processes.front(), request);
    constexpr std::array kOutcomes{"passes", "has no counters", "cannot judge", "fails"};
    Judged judged{kOutcomes.at(static_cast<std::size_t>(result.outcome)) + std::string(" in ") +
                      std::to_string(result.measurements),
                  BaselineText(result, ge::detail::Front::kTest),
                  {},
                  result.first_doubt};
    for (const ge::detail::FigureVerdict* figure : result.comparison.Verdicts()) {
      judged.verdicts[figure->name] = std::string(Word(figure->finding)) +
                                      (figure->reason.empty() ? "" : ": " + figure->reason);
    }
    return judged;
  }
};
