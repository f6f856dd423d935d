#include "capture/audit_capture.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <gpuexpect/record.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>

#include "capture/audit/call_watch.h"
#include "capture/audit/child_reports.h"
#include "capture/audit/unfreed_blocks.h"
#include "capture/capture.h"
#include "capture/cuda/driver.h"
#include "capture/cuda/subscriber.h"
#include "capture/host/debug_information.h"
#include "capture/host/python_stack.h"
#include "capture/timeline/activity.h"
#include "support/settings.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kDriversInjection = "CUDA_INJECTION64_PATH";

std::atomic<bool> uses_record = false;

struct AuditedProcess {
  std::atomic<bool (*)()> in_static_initializer = nullptr;
  std::mutex mutex;  // For the rest.
  std::shared_ptr<CallWatch> watch;
  bool has_asked_for_cupti = false;
  std::optional<std::string> why_no_cupti;
};

AuditedProcess& TheAuditedProcess() {
  static AuditedProcess& process = *new AuditedProcess();  // CUDA's exit handlers make callbacks.
  return process;
}

MemoryKind KindOfMemoryAt(CUdeviceptr address) { return DescribeMemory(address).kind; }

void MakeWatch(AuditedProcess& process, const AuditRules& rules) {
  const auto in_static_initializer = [] {
    const auto probe = TheAuditedProcess().in_static_initializer.load();
    return probe != nullptr && probe();
  };
  PinWorkingFolder();
  process.watch = std::make_shared<CallWatch>(AuditOptions{rules, in_static_initializer},
                                              CallWatch::Questions{&KindOfMemoryAt, &IsCapturing});
}

void TakeCupti(AuditedProcess& process) try {
  if (std::exchange(process.has_asked_for_cupti, true)) return;
  process.why_no_cupti = SubscribeUnlessAnotherToolWill();
  if (process.why_no_cupti) return;
  if (!uses_record && !RunsPython()) PreallocateOneActivityBuffer();
  // Never destroyed, as the watch tells the subscriber. CUDA may have shut down by then anyway.
  [[maybe_unused]] static const auto& kObservation = *new Observation(process.watch);
} catch (const Error& error) {
  process.why_no_cupti = error.what();
}

bool CudaHasStarted() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return false;
  const auto count = reinterpret_cast<CUresult (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
  int devices = 0;
  const bool has_started = count != nullptr && count(&devices) == CUDA_SUCCESS;
  dlclose(driver);
  return has_started;
}

// Whether CUDA has started without telling the audit. It has CUPTI afterwards, if it can.
bool CatchUpWithCuda() {
  AuditedProcess& process = TheAuditedProcess();
  std::unique_lock lock(process.mutex);
  if (process.has_asked_for_cupti) return false;
  lock.unlock();  // Another thread may be starting CUDA.
  if (!CudaHasStarted()) return false;
  lock.lock();
  if (process.has_asked_for_cupti) return false;
  TakeCupti(process);
  return !process.why_no_cupti;
}

// Empty if it can use a GPU.
std::string AskAChildWhyNoDevice() {
  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw Error(fmt::format("cannot look for a GPU: {}", std::strerror(errno)));
  if (child == 0) {
    unsetenv(kDriversInjection);
    const std::string answer = WhyNoDevice().value_or("") + '\n';
    _exit(write(ends[1], answer.data(), answer.size()) < 0 ? 1 : 0);
  }
  close(ends[1]);
  std::array<char, 4096> answer{};  // A pipe keeps so much in one piece.
  const ssize_t bytes = TEMP_FAILURE_RETRY(read(ends[0], answer.data(), answer.size()));
  close(ends[0]);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  if (bytes <= 0) return "the NVIDIA driver crashes as it starts";
  return {answer.data(), static_cast<std::size_t>(bytes - 1)};
}

}  // namespace

AuditCapture::AuditCapture(AuditRules rules) : rules_(std::move(rules)) {
  if (const std::optional<std::string> reason = WhyCuptiIsLeftToAnotherTool()) throw Error(*reason);
  AuditedProcess& process = TheAuditedProcess();
  const std::scoped_lock lock(process.mutex);
  if (!process.watch) MakeWatch(process, rules_);
}

void AuditCapture::Begin() {
  CatchUpWithCuda();
  ListenToChildren(rules_);
  UnfreedBlocks::Get().Forget();
  TheAuditedProcess().watch->Begin();
}

std::vector<Sighting> AuditCapture::End() {
  std::vector<Sighting> sightings = TheAuditedProcess().watch->End();
  if (CatchUpWithCuda())
    throw Error(
        fmt::format("the audit has missed the first CUDA calls, because the test has changed {}",
                    kDriversInjection));
  if (const std::optional<std::string> fault = TracingFault()) throw Error(*fault);
  for (Sighting& reported : ReportsOfChildren()) sightings.push_back(std::move(reported));
  return sightings;
}

std::uint64_t AuditCapture::SetBlocksAside() { return UnfreedBlocks::Get().SetAside(); }

void AuditCapture::TakeBlocksUp(std::uint64_t number) { UnfreedBlocks::Get().TakeUp(number); }

std::optional<std::string> AuditCapture::WhyNoCupti() const {
  const std::scoped_lock lock(TheAuditedProcess().mutex);
  return TheAuditedProcess().why_no_cupti;
}

std::optional<std::string> AuditCapture::WhyNoDeviceHere() {
  if (!why_no_device_)
    why_no_device_ = CudaHasStarted() ? WhyNoDevice().value_or("") : AskAChildWhyNoDevice();
  return why_no_device_->empty() ? std::nullopt : why_no_device_;
}

std::map<std::string, std::string> AuditCapture::VariablesForChildren() const {
  std::map<std::string, std::string> variables;
  for (const char* name : {kDriversInjection, kAuditParentVariable}) {
    if (const std::optional<std::string> value = TextSetting(name)) variables[name] = *value;
  }
  return variables;
}

bool NoteUseOfRecord() noexcept {
  uses_record = true;
  return true;
}

void SetStaticInitializerProbe(bool (*in_static_initializer)()) {
  TheAuditedProcess().in_static_initializer = in_static_initializer;
}

void StartAuditIfAsked() {
  AuditedProcess& process = TheAuditedProcess();
  const std::scoped_lock lock(process.mutex);
  if (!process.watch) {
    const std::optional<AuditRules> rules = JoinParent();
    if (!rules) return;
    ClaimInheritedInjection();
    ReadPythonStacksFromNowOn();
    MakeWatch(process, *rules);
    process.watch->Begin();
  }
  TakeCupti(process);
}

}  // namespace gpuexpect::detail
