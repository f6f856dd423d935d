#include "processes/program.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <mutex>
#include <thread>

#include "capture/access_capture.h"
#include "capture/host/nvtx.h"
#include "capture/program_capture.h"
#include "formats/trace_file.h"
#include "formats/trace_parts.h"
#include "processes/exec_hooks.h"
#include "processes/trace_list.h"
#include "record/early_work.h"
#include "record/passes.h"
#include "record/range_switch.h"
#include "support/progress.h"
#include "support/settings.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {
namespace {

using namespace std::chrono_literals;

// What is new is appended again and again, so that a killed process leaves a trace. Where the whole
// has to be saved each time, the pauses grow with it, which keeps that to a twentieth of one core.
constexpr std::chrono::nanoseconds kShortestPause = 200ms;
constexpr int kPausesPerSaving = 20;

// A crashed thread may hold a lock that saving needs.
constexpr std::chrono::seconds kLongestLastWords = 20s;

// One thread does all the saving. Exit, exec and fatal signals wake it and wait for it.
class Recorder {
 public:
  // Never destroyed, since it works until the process's last moment.
  static Recorder& Get() {
    static auto* const kRecorder = new Recorder();
    return *kRecorder;
  }

  // Those that the command's options name.
  void WatchRanges() {
    const std::size_t skip =
        std::strtoull(TextSetting(kSkipVariable).value_or("0").c_str(), nullptr, 10);
    if (const auto glob = TextSetting(kHoldVariable)) held_.emplace(*glob, skip);
    if (const auto glob = TextSetting(kOnlyVariable)) only_.emplace(*glob, 0);
    if (const auto glob = TextSetting(kEachVariable)) steps_.emplace(*glob, 0);
    if (held_ || only_ || steps_)
      ObserveRanges([](const Range& range, bool opens) { Get().OnRange(range, opens); });
  }

  void Start(const std::filesystem::path& trace) {
    if (process_ != 0) return;
    process_ = getpid();
    list_ = TextSetting(kRecordListVariable).value_or("");
    path_ = NextTracePath(list_, RankedPath(trace));
    AnnounceTrace(list_, path_);
    const bool for_races = TextSetting(kRacesVariable).has_value();
    if (!held_ && !for_races) parts_.emplace(path_);
    // The program's signals are not for the threads that start here.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    std::string failure;
    try {
      for_races ? StartAccessCapture() : StartTracing();
      sem_init(&wake_, 0, 0);
      std::thread saver(&Recorder::KeepSaving, this);
      pthread_getcpuclockid(saver.native_handle(), &savers_clock_);
      saver.detach();
      CatchEndings();
      CatchExec();
    } catch (const Error& error) {
      failure = error.what();
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (failure.empty()) return;
    ProgramRun empty;
    empty.run.pass.kind = for_races ? PassKind::kRaces : PassKind::kProgram;
    AddGap(empty.run.pass, Evidence::kRecords, "the program was not traced: " + failure);
    Save(std::move(empty));
  }

 private:
  static constexpr int kExit = -1;
  static constexpr std::chrono::milliseconds kBetweenLooks = 5ms;

  // The program's thread sets kBegins and kHasFailed, and waits until the saving thread moves on.
  enum class Exec : std::uint8_t { kNone, kBegins, kIsSaved, kHasFailed };

  void StartTracing() {
    const std::scoped_lock lock(mutex_);
    HoldPlan plan = PlanWithoutWarmup();
    plan.keeps_trivial_calls = TextSetting(kAllCallsVariable).has_value();
    plan.lasts_for_good = true;
    capture_ = std::make_unique<ProgramCapture>(plan);
    SwitchCapture();
    if (TextSetting(kSampleVariable)) capture_->Sample([] { Get().End(kExit); });
  }

  void OnRange(const Range& range, bool opens) {
    if (process_ != 0 && process_ != getpid()) return;
    std::unique_lock lock(mutex_);
    const auto switches = [&](std::optional<RangeSwitch>& which) {
      return which && which->Note(range, opens) && capture_;
    };
    if (switches(held_) || switches(only_)) SwitchCapture();
    if (!switches(steps_) || !opens) return;
    lock.unlock();  // The work that it waits for may need another thread to go on.
    capture_->CalibrateStep();
  }

  void SwitchCapture() {
    if (held_) capture_->Switch(held_->holding());
    if (only_) capture_->SetInScope(only_->IsInside());
  }

  // A launcher that only counts the GPUs has nothing to check.
  void SaveOrWithdraw(ProgramRun program) {
    const Pass& pass = program.run.pass;
    if (!pass.streams.empty() || FindGap(pass, Evidence::kRecords) != nullptr) {
      Save(std::move(program));
      return;
    }
    std::filesystem::remove(path_);
    WithdrawTrace(list_, path_);
  }

  static void CatchEndings() {
    std::atexit([] { Get().End(kExit); });
    for (const int number : {SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGSEGV, SIGTERM}) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      if (action.sa_handler != SIG_DFL) continue;  // The program may mean to go on.
      action.sa_handler = [](int signal) {
        Get().End(signal);
        std::signal(signal, SIG_DFL);
        std::raise(signal);
      };
      sigaction(number, &action, nullptr);
    }
  }

  static void CatchExec() {
    static constexpr ExecHooks kHooks{[] { Get().OnExec(Exec::kBegins); },
                                      [] { Get().OnExec(Exec::kHasFailed); }};
    if (void* set_hooks = dlsym(RTLD_DEFAULT, "gpuexpect_set_exec_hooks"))
      reinterpret_cast<decltype(&gpuexpect_set_exec_hooks)>(set_hooks)(&kHooks);
  }

  // From a signal handler, this thread may hold a lock that saving needs. So it waits only while
  // the saving gets on.
  void OnExec(Exec step) {
    if (process_ != getpid()) return;
    exec_ = step;
    sem_post(&wake_);
    timespec used{};
    for (auto idle = 0ms; exec_ == step && !saved_ && idle < kLongestLastWords;) {
      std::this_thread::sleep_for(kBetweenLooks);
      const timespec before = used;
      clock_gettime(savers_clock_, &used);
      const bool got_on = used.tv_sec != before.tv_sec || used.tv_nsec != before.tv_nsec;
      idle = got_on ? 0ms : idle + kBetweenLooks;
    }
  }

  // An exec can fail. Then the program goes on, and its trace is not complete after all.
  void SaveForExec(Exec step) {
    parts_.reset();
    ProgramRun program = capture_ ? capture_->Checkpoint() : FinishAccessCapture(std::nullopt);
    if (step == Exec::kBegins) return SaveOrWithdraw(std::move(program));
    AddGap(program.run.pass, Evidence::kEnd,
           "the trace is incomplete: the program went on after an exec that failed");
    Save(std::move(program));
  }

  void MoveOnFrom(Exec step) {
    if (step == Exec::kHasFailed) {
      AnnounceTrace(list_, path_);
      const std::scoped_lock lock(mutex_);
      if (capture_) SwitchCapture();
    }
    exec_.compare_exchange_strong(step, step == Exec::kBegins ? Exec::kIsSaved : Exec::kNone);
  }

  // Safe in a signal handler. A forked child has no saving thread, and nothing of its own to save.
  void End(int cause) {
    if (process_ != getpid()) return;
    int none = 0;
    if (ending_.compare_exchange_strong(none, cause)) sem_post(&wake_);
    Progress progress;
    for (auto waited = 0ms; !saved_ && (cause == kExit || waited < kLongestLastWords);
         waited += kBetweenLooks) {
      std::this_thread::sleep_for(kBetweenLooks);
      if (cause == kExit && progress.IsDue())
        progress.Show(fmt::format("saving the trace, {} s", waited / 1s));
    }
  }

  void KeepSaving() {
    std::chrono::nanoseconds last_cost{};
    for (std::chrono::nanoseconds pause = kShortestPause; !saved_;) {
      const auto until = (std::chrono::system_clock::now() + pause).time_since_epoch();
      const timespec deadline{until / 1s, (until % 1s) / 1ns};
      sem_timedwait(&wake_, &deadline);
      const auto start = std::chrono::steady_clock::now();
      const int ending = ending_;
      const Exec exec = exec_;
      const bool exec_waits = ending == 0 && (exec == Exec::kBegins || exec == Exec::kHasFailed);
      try {
        if (ending != 0) {
          SaveAtEnd(ending);
        } else if (exec_waits) {
          SaveForExec(exec);
        } else if (capture_ && exec == Exec::kNone) {
          SaveSoFar();
        }
      } catch (const std::exception& error) {
        parts_.reset();  // A part may be lost, and the later ones would not fit.
        fmt::print(stderr, "gpuexpect: {}\n", error.what());
      }
      if (exec_waits) MoveOnFrom(exec);
      saved_ = ending != 0;
      // One slow saving was probably the reading of debug information, which is not done again.
      const std::chrono::nanoseconds cost = std::chrono::steady_clock::now() - start;
      // A part costs what is in it, so a longer pause would save nothing.
      pause = parts_ ? kShortestPause
                     : std::max(kShortestPause, kPausesPerSaving * std::min(cost, last_cost));
      last_cost = cost;
    }
  }

  void SaveAtEnd(int ending) {
    if (ending == kExit)
      return SaveOrWithdraw(capture_ ? capture_->Finish() : FinishAccessCapture(std::nullopt));
    const std::string reason =
        fmt::format("the program died of signal {} ({})", ending, strsignal(ending));
    Save(capture_ ? capture_->Abandon(reason) : FinishAccessCapture(reason));
  }

  void SaveSoFar() {
    using Extent = ProgramCapture::Extent;
    std::optional<ProgramRun> program =
        capture_->SoFar(parts_ ? Extent::kNextPart : Extent::kWhole);
    if (!program) return;
    if (parts_ && program->place) {
      parts_->Append(TraceOf(*program), *program->place);
      return;
    }
    parts_.reset();
    Save(std::move(*program));
  }

  // Takes its pass.
  static Trace TraceOf(ProgramRun& program) {
    Trace trace{program.device, /*cold=*/true, {}};
    trace.passes.push_back(std::move(program.run.pass));
    return trace;
  }

  void Save(ProgramRun program) {
    AddGapForEarlyWork(program.run, OwnWork::kCounts);
    Trace trace = TraceOf(program);
    if (held_) {
      const std::scoped_lock lock(mutex_);
      held_->Mark(trace.passes.front());
    }
    SaveTrace(trace, path_);
  }

  std::mutex mutex_;  // Guards these three, and capture_ against the NVTX callers.
  std::optional<RangeSwitch> held_;
  std::optional<RangeSwitch> only_;  // Never beside held_.
  std::optional<RangeSwitch> steps_;
  std::unique_ptr<ProgramCapture> capture_;  // Null in a run that looks for races.
  std::filesystem::path path_;
  std::optional<PartWriter> parts_;  // While the file is saved that way.
  std::filesystem::path list_;
  std::atomic<pid_t> process_ = 0;
  sem_t wake_{};
  clockid_t savers_clock_{};     // Of the CPU time that the saving thread has used.
  std::atomic<int> ending_ = 0;  // A signal, or kExit.
  std::atomic<Exec> exec_ = Exec::kNone;
  std::atomic<bool> saved_ = false;
};

// Occurrences count from the first, which may come before CUDA starts.
__attribute__((constructor)) void WatchRanges() {
  if (TextSetting(kRecordVariable)) Recorder::Get().WatchRanges();
}

}  // namespace

bool StartProgramRecording() {
  const std::optional<std::string> trace = TextSetting(kRecordVariable);
  if (trace) Recorder::Get().Start(*trace);
  return trace.has_value();
}

}  // namespace gpuexpect::detail
