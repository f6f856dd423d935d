#include <fmt/format.h>
#include <gpuexpect/bounds.h>
#include <gpuexpect/findings.h>
#include <gpuexpect/values.h>

#include <ostream>

#include "report/text/phrases.h"
#include "trace/words.h"

namespace gpuexpect {

std::ostream& operator<<(std::ostream& out, WaitKind kind) { return out << detail::Word(kind); }

std::ostream& operator<<(std::ostream& out, const Wait& wait) { return out << wait.description; }

std::ostream& operator<<(std::ostream& out, const Verdict& verdict) {
  return out << verdict.explanation;
}

std::ostream& operator<<(std::ostream& out, const ApiCall& call) { return out << call.description; }

std::ostream& operator<<(std::ostream& out, const CriticalStep& step) {
  return out << detail::FormatDuration(step.time) << " in " << step.description;
}

std::ostream& operator<<(std::ostream& out, const Advice& advice) {
  return out << advice.description;
}

std::string detail::FormatNumber(double number) { return fmt::format("{:.15g}", number); }

std::string detail::FormatDuration(std::chrono::duration<double, std::nano> duration) {
  return FormatNanos(duration.count());
}

}  // namespace gpuexpect
