#include "record/deadlock.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "analysis/blame.h"

namespace gpuexpect::detail {
namespace {

std::atomic<int> where_to_report = STDERR_FILENO;

}  // namespace

void ReportDeadlockTo(int descriptor) { where_to_report = descriptor; }

std::string DeadlockText(const Pass& pass, const std::vector<Standing>& threads) {
  std::string text =
      "gpuexpect: cannot judge: the body is deadlocked, although its streams are no longer held. "
      "Its threads stand here:\n";
  for (std::size_t at = 0; at < threads.size(); ++at) {
    const Standing& thread = threads[at];
    text += fmt::format("  thread {} is in {}\n", at + 1,
                        thread.call == kNone ? "host code, and has made no CUDA call"
                                             : (thread.in_call ? "" : "host code after ") +
                                                   CallAndLine(pass.calls[thread.call]));
  }
  const auto host_function =
      std::find_if(pass.calls.rbegin(), pass.calls.rend(),
                   [](const Call& call) { return call.action == Action::kHostFunction; });
  if (host_function == pass.calls.rend())
    return text +
           "The hold made the GPU's work run later than it usually does, so look for code that "
           "relies on that timing.\n";
  return text +
         fmt::format(
             "The hold made host functions run later than they usually do, such as that of {}. If "
             "one takes a lock, no thread may keep that lock while it waits for the GPU.\n",
             CallAndLine(*host_function));
}

void EndDeadlockedProcess(const Pass& pass, const std::vector<Standing>& threads) {
  constexpr int kCannotJudge = 2;
  std::fflush(stdout);
  dprintf(where_to_report, "%s", DeadlockText(pass, threads).c_str());
  _exit(kCannotJudge);
}

}  // namespace gpuexpect::detail
