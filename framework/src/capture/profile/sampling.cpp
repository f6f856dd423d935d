#include "capture/profile/sampling.h"

#include <gpuexpect/experimental/profile.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

#include "capture/cuda/cuda_thread.h"
#include "capture/profile/pc_sampler.h"
#include "capture/profile/profiling_errors.h"
#include "capture/program_capture.h"
#include "capture/state/registry.h"

namespace gpuexpect::detail {
namespace {

// A whole GPU then gives about 4 samples a microsecond, a third of what CUPTI can decode.
constexpr std::uint32_t kProgramPeriod = 16;

std::atomic<bool> will_sample = false;

struct Samplers {
  // Turns a failure into a gap, since the program or the test must go on.
  template <typename Step>
  bool Try(Step step) {
    try {
      step();
      return true;
    } catch (const NoProfiling& error) {
      found.gaps.push_back({Evidence::kProfiling, error.what()});
    } catch (const Error& error) {
      found.gaps.push_back({Evidence::kSamples, error.what()});
    }
    return false;
  }

  void AddIdle(CUcontext context) {
    try {
      by_context.try_emplace(context, context);
    } catch (const NoProfiling&) {  // NOLINT(bugprone-empty-catch): a sampled pass finds it again.
    }
  }

  bool Start(CUcontext context, std::uint32_t period) {
    return Try([&] {
      const auto [entry, added] = by_context.try_emplace(context, context);
      if (added) entry->second.Configure(period);
      entry->second.Start();
    });
  }

  void Retire(CUcontext context) {
    const auto entry = by_context.extract(context);
    if (!entry) return;
    PcSampler& sampler = entry.mapped();
    if (sampler.running()) Try([&] { sampler.Stop(); });
    sampler.AddTo(found);
  }

  void RetireAll() {
    while (!by_context.empty()) Retire(by_context.begin()->first);
  }

  void MoveFindingsTo(Pass& pass) {
    const Pass taken = std::exchange(found, {});
    pass.sampled = true;
    pass.samples = taken.samples;
    pass.gaps.insert(pass.gaps.end(), taken.gaps.begin(), taken.gaps.end());
  }

  std::mutex mutex;
  std::map<CUcontext, PcSampler> by_context;
  Pass found;  // Only its samples and gaps.
  bool paused = false;
  bool whole_program = false;
  void (*at_exit)() = nullptr;
};

// Access to the one Samplers. What CUPTI does meanwhile counts as gpuexpect's own, so its callbacks
// do not come back here.
class Locked {
 public:
  Samplers* operator->() const { return &Get(); }

 private:
  // Never destroyed: CUDA's exit handlers report destroyed contexts.
  static Samplers& Get() {
    static auto* const kSamplers = new Samplers();
    return *kSamplers;
  }

  OwnCalls own_;
  std::scoped_lock<std::mutex> lock_{Get().mutex};
};

}  // namespace

bool PrepareForSampling() noexcept {
  will_sample = true;
  return true;
}

bool WillSample() { return will_sample; }

void SampleWholeProgram(void (*at_exit)()) {
  PrepareForSampling();
  const Locked samplers;
  samplers->whole_program = true;
  samplers->at_exit = at_exit;
}

void FinishProgramSampling(Pass& pass) {
  const Locked samplers;
  samplers->whole_program = false;
  samplers->RetireAll();
  samplers->MoveFindingsTo(pass);
}

void SamplingOnContextCreated(CUcontext context) {
  if (!will_sample || OwnCalls::Active()) return;
  const Locked samplers;
  if (!samplers->whole_program) {
    if (!samplers->paused && !ProgramCapture::Exists()) samplers->AddIdle(context);
    return;
  }
  samplers->Start(context, kProgramPeriod);
  if (samplers->at_exit != nullptr) std::atexit(std::exchange(samplers->at_exit, nullptr));
}

void SamplingOnContextDestroyed(CUcontext context) {
  if (will_sample && !OwnCalls::Active()) Locked()->Retire(context);
}

// A new module may take the addresses of one that was unloaded.
void SamplingOnModuleLoaded() {
  if (!will_sample || OwnCalls::Active()) return;
  const Locked samplers;
  for (auto& entry : samplers->by_context) {
    if (entry.second.running()) samplers->Try([&] { entry.second.Drain(); });
  }
}

SamplingPause::SamplingPause() {
  const Locked samplers;
  samplers->paused = true;
  samplers->by_context.clear();
}

SamplingPause::~SamplingPause() {
  const Locked samplers;
  samplers->paused = false;
  samplers->by_context.clear();  // Of a body that threw.
  samplers->found = {};
  if (!will_sample) return;
  for (CUcontext context : Registry::Get().Contexts()) samplers->AddIdle(context);
}

void SamplingPause::Sample(CUcontext context, std::uint32_t period,
                           const std::function<void()>& prepare, const std::function<void()>& run,
                           const std::function<bool(std::uint64_t)>& enough, Pass& pass) {
  for (bool more = true; more;) {
    prepare();
    if (!Locked()->Start(context, period)) break;
    run();
    const Locked samplers;
    const auto entry = samplers->by_context.find(context);  // The body may have destroyed it.
    more = entry != samplers->by_context.end() && samplers->Try([&] { entry->second.Stop(); }) &&
           !enough(entry->second.count());
  }
  const Locked samplers;
  samplers->RetireAll();
  samplers->MoveFindingsTo(pass);
}

}  // namespace gpuexpect::detail
