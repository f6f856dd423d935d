#include "processes/run_again.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "formats/import/load_trace.h"
#include "formats/trace_file.h"
#include "processes/placement.h"
#include "processes/program.h"
#include "support/child_process.h"
#include "support/scratch_folder.h"
#include "support/settings.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// The folder that recordings are wanted in.
constexpr const char* kHandOver = "GPUEXPECT_HAND_OVER";

bool HoldsAFileLock() {
  const auto is_locked = [](const fs::path& descriptor) {
    std::ifstream facts(descriptor);
    const std::istream_iterator<std::string> end;
    return std::find(std::istream_iterator<std::string>(facts), end, "lock:") != end;
  };
  return std::any_of(fs::directory_iterator("/proc/self/fdinfo"), {}, is_locked);
}

class FurtherProcesses {
 public:
  static FurtherProcesses& Get() {
    static FurtherProcesses processes;
    return processes;
  }

  void NoteNextCheck() {
    const std::scoped_lock lock(mutex_);
    ++check_;
  }

  std::optional<Trace> Take(const WantedRecording& wanted,
                            const std::function<Rerun(RerunOf)>& rerun_of) {
    const std::scoped_lock lock(mutex_);
    if (check_ == timed_out_in_) return std::nullopt;
    Nth& process = processes_[wanted.nth];
    if (!process.folder) process.folder = std::make_unique<ScratchFolder>();
    const fs::path file = fs::absolute(process.folder->path()) / Fingerprint(wanted.name);
    // Reads ahead as a file system does, once two checks in a row have needed it.
    const bool follows = std::exchange(process.last_check, check_) + 1 == check_;
    const bool is_even = wanted.nth % 2 == 0;
    if (!fs::exists(file) && !wanted.is_cold && (wanted.is_for_update || follows) &&
        process.serves_the_rest) {
      Run(rerun_of(is_even ? RerunOf::kTheRestInAnotherOrder : RerunOf::kTheRest), wanted, file);
      process.serves_the_rest = fs::exists(file);
    }
    // A cold recording has to be the first of its process, so one from the rest is of no use.
    if ((!fs::exists(file) || wanted.is_cold) && check_ != timed_out_in_) {
      const bool is_twice = is_even && !wanted.is_cold && !wanted.is_for_update;
      Run(rerun_of(is_twice ? RerunOf::kTheTestTwice : RerunOf::kTheTest), wanted, file);
    }
    Trace trace = LoadTrace(file);
    fs::remove(file);
    // A test that runs in a forked child ends without exit handlers.
    if (fs::is_empty(file.parent_path())) process.folder.reset();
    return trace;
  }

 private:
  struct Nth {
    std::unique_ptr<ScratchFolder> folder;
    std::size_t last_check = 0;
    bool serves_the_rest = true;  // Until that has failed once.
  };

  void Run(const Rerun& rerun, const WantedRecording& wanted, const fs::path& file) {
    ChildPlan plan{rerun.command, EnvironmentOfChild(file.parent_path()), rerun.folder};
    plan.environment[kHandOver] = file.parent_path().string();
    const ScratchFolder temporary;
    for (const std::string& variable : rerun.temporary_folder_variables)
      plan.environment[variable] = fs::absolute(temporary.path()).string();
    // NVRTC's machine code depends on what its process has compiled before, and CUDA's cache would
    // give every process that of the first. These two also differ in their order of tests.
    const ScratchFolder compiled;
    if (wanted.nth == 2 || wanted.nth == 3)
      plan.environment["CUDA_CACHE_PATH"] = fs::absolute(compiled.path()).string();
    plan.output = plan.errors = ChildStream::kDropped;
    plan.limit = rerun.limit;
    // The test would wait for ever for a lock that it holds here.
    if (HoldsAFileLock()) plan.idle_limit = std::chrono::seconds(3);
    const std::shared_ptr<void> shift = ShiftPlacement(wanted.nth);
    if (ChildProcess(plan).Wait().timed_out && !fs::exists(file)) timed_out_in_ = check_;
  }

  std::mutex mutex_;
  std::size_t check_ = 1;
  std::size_t timed_out_in_ = 0;  // That check takes no more processes.
  std::map<std::size_t, Nth> processes_;
};

}  // namespace

std::optional<Trace> RecordAgain(const WantedRecording& wanted,
                                 const std::function<Rerun(RerunOf)>& rerun_of) try {
  if (RankInJob()) return std::nullopt;  // It cannot run without the others.
  return FurtherProcesses::Get().Take(wanted, rerun_of);
} catch (const std::runtime_error&) {
  return std::nullopt;
}

void NoteNextCheck() { FurtherProcesses::Get().NoteNextCheck(); }

bool IsRunAgain() { return TextSetting(kHandOver).has_value(); }

void OfferRecording(const std::string& name, const Trace& trace) {
  SaveTrace(trace, fs::path(TextSetting(kHandOver).value_or("")) / Fingerprint(name));
}

}  // namespace gpuexpect::detail
