#include "report/text/wait_text.h"

#include <fmt/format.h>

#include <utility>

#include "analysis/blame.h"
#include "report/text/phrases.h"
#include "support/prefixes.h"
#include "support/spelling.h"
#include "trace/cuda_calls.h"
#include "trace/evidence.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kHoldFilledTheQueue =
    "\n    Note: the launch queue filled while the streams were held, so their oldest work was let "
    "through. A wait for work that is several hundred launches old would go unseen.";

bool Has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

WaitRemedy PageableCopyRemedy(const Op& copy) {
  const bool to_host = copy.destination == MemoryKind::kPageable;
  return {fmt::format("its {}{} is pageable host memory", to_host ? "destination" : "source",
                      copy.bytes != 0 ? " (" + FormatBytes(copy.bytes) + ")" : ""),
          to_host ? "Allocate it with cudaMallocHost."
                  : "Allocate it with cudaMallocHost. The source must then outlive the copy, and "
                    "stay unchanged until the copy has finished."};
}

WaitRemedy BlockingCallRemedy(const Call& call, const Op* op) {
  if (call.action == Action::kLaunch || call.action == Action::kGraphLaunch)
    return {"CUDA_LAUNCH_BLOCKING is set, which makes every launch wait", "Unset it."};
  const bool pageable = op != nullptr && op->TouchesPageable();
  return {"it is the synchronous form of the call",
          fmt::format("Use the Async form with a stream{}.",
                      pageable ? ", and allocate the host memory with cudaMallocHost" : "")};
}

WaitRemedy FreeRemedy(const Call& call) {
  if (FactsOf(call).role == Role::kFreeHost) {
    return {"releasing pinned memory waits for all streams, related or not",
            "Keep the buffer and reuse it."};
  }
  return {"freeing memory waits for all streams, related or not",
          "Use cudaMallocAsync and cudaFreeAsync, or keep the buffer."};
}

WaitRemedy RemedyFor(const HostWait& wait, const std::string& or_else) {
  switch (wait.kind) {
    case WaitKind::kSynchronize:
      return {"it is an explicit synchronise",
              fmt::format("Order the work with cudaStreamWaitEvent{}.", or_else)};
    case WaitKind::kPoll:
      return {wait.gave_up ? "it is called in a loop until the work is done or the loop gives up"
                           : "it is called in a loop until the work is done",
              "Order the work with cudaStreamWaitEvent, or continue in cudaLaunchHostFunc."};
    case WaitKind::kPageableCopy:
      return PageableCopyRemedy(*wait.op);
    case WaitKind::kHostCopy:
      return {"it copies from host memory to host memory", "Copy inside cudaLaunchHostFunc."};
    case WaitKind::kBlockingCall:
      return BlockingCallRemedy(*wait.call, wait.op);
    case WaitKind::kFree:
      return FreeRemedy(*wait.call);
    case WaitKind::kDeviceSetting:
      return {"the device must be idle for this change", "Make it once, at start-up."};
    case WaitKind::kModuleLoad:
      if (wait.recurs) {
        return {wait.in_some_runs ? "it loads a module after the warm-up"
                                  : "it loads a module in every run",
                "Load it once, and keep it."};
      }
      return {"it loads a module on first use",
              "Set CUDA_MODULE_LOADING=EAGER, or load the kernel at start-up with "
              "cudaFuncGetAttributes."};
    case WaitKind::kLocalMemory:
      return {"the kernel needs more local memory than any before it",
              "Raise cudaLimitStackSize at start-up, or shrink the kernel's local arrays."};
    case WaitKind::kQueueFull:
      return {fmt::format("the launch queue is full from launch {}", wait.calls_before + 1),
              "Put the launches into a CUDA graph, or fuse them."};
    case WaitKind::kHostCode:
      return {"it made no CUDA call and went on only when the GPU did",
              "Look for a spin on mapped memory, or for a lock that a host function releases."};
    case WaitKind::kOther:
      break;
  }
  if (wait.behind != nullptr) {
    return {fmt::format("the driver keeps it until {} returns on another thread",
                        CallAndLine(*wait.behind)),
            "Make this call once, at start-up, or remove that wait."};
  }
  if (wait.call != nullptr && FactsOf(*wait.call).role == Role::kUnload)
    return {"unloading code waits for all streams, related or not", "Keep it loaded."};
  if (wait.call != nullptr && FactsOf(*wait.call).copies_by_attributes) {
    return {"its source is to be read during the call, and so after the stream's earlier work",
            "Set srcAccessOrder to cudaMemcpySrcAccessOrderStream."};
  }
  return {"it returned only when pending GPU work was let through", ""};
}

// The user cannot change what a library does inside, only how it is called.
std::string LibraryFix(const std::string& library, const HostWait& wait) {
  if (StartsWith(library, "thrust::")) {
    return "Use thrust::cuda::par_nosync with an allocator that caches, or CUB where a result "
           "comes back to the host.";
  }
  if (Has(library, "Create") || Has(library, "Destroy"))
    return "Create the handle once and keep it.";
  if (StartsWith(library, "cublas") && wait.kind != WaitKind::kFree) {
    return "Keep the result on the device: set CUBLAS_POINTER_MODE_DEVICE with "
           "cublasSetPointerMode.";
  }
  return "";
}

// As on a thread that an array library has started.
bool HasNoStack(const HostWait& wait) {
  return wait.call == nullptr || !wait.call->stack || wait.call->stack->empty();
}

// Empty where the advice is that of C++.
std::string PythonFix(const HostWait& wait, const std::string& or_else) {
  switch (wait.kind) {
    case WaitKind::kSynchronize:
      if (wait.call->action == Action::kSyncStream) break;
      [[fallthrough]];
    case WaitKind::kPoll:
      return fmt::format("Order the work with a stream's wait_stream or wait_event{}.", or_else);
    case WaitKind::kBlockingCall:
      if (wait.call->action != Action::kCopy) return "";
      break;
    case WaitKind::kPageableCopy:
      break;
    case WaitKind::kFree:
      return "Leave the memory in the library's pool: empty_cache() and free_all_blocks() free it.";
    case WaitKind::kModuleLoad:
      return wait.recurs ? "Compile the kernel once, and keep it."
                         : "Run the code once beforehand, or allow that with Allow.first_use().";
    case WaitKind::kHostCode:
      return "Look for float(), numpy.asarray() or block_until_ready() on a result of JAX.";
    default:
      return "";
  }
  return "Keep values on the GPU: .item(), .cpu(), print and boolean masks all read them. Copy "
         "with pinned memory and non_blocking=True.";
}

std::string WaitsFor(const HostWait& wait) {
  if (wait.device_wide) return "the whole device";
  if (wait.kind == WaitKind::kHostCode) return "the GPU";
  if (wait.behind != nullptr && wait.stream == kNone) return "another thread's call";
  if (wait.stream != kNone) return StreamPhrase(*wait.pass, wait.stream);
  const bool stalled_though_ready = wait.pass->kind == PassKind::kHeld && wait.call->TookEffect();
  return wait.kind == WaitKind::kPoll && stalled_though_ready ? "an earlier run's event"
                                                              : "an event";
}

std::string ThreadPhrase(const HostWait& wait) {
  const std::vector<Thread>& threads = wait.pass->threads;
  const ThreadRole role =
      wait.call->thread < threads.size() ? threads[wait.call->thread].role : ThreadRole::kMain;
  if (role == ThreadRole::kAutograd) return ", on PyTorch's thread for the backward pass,";
  return role == ThreadRole::kOther ? ", on another thread than the main one," : "";
}

}  // namespace

WaitRemedy RemedyOf(const HostWait& wait, const std::string& or_else) {
  WaitRemedy remedy = RemedyFor(wait, or_else);
  const bool is_python = wait.call != nullptr && IsFromPython(*wait.call);
  if (std::string fix =
          is_python || (SpellsForPython() && HasNoStack(wait)) ? PythonFix(wait, or_else) : "";
      !fix.empty())
    return {remedy.cause, std::move(fix)};
  if (wait.call == nullptr || wait.kind == WaitKind::kHostCode) return remedy;
  const bool first_use = wait.kind == WaitKind::kModuleLoad || wait.kind == WaitKind::kLocalMemory;
  if (std::string fix = LibraryFix(BlameFor(*wait.call).library, wait);
      !fix.empty() && !first_use && wait.kind != WaitKind::kQueueFull) {
    remedy.fix = std::move(fix);
  }
  return remedy;
}

Wait ExplainWait(const HostWait& found, const std::optional<EarlyWait>& early) {
  Wait wait;
  wait.kind = found.kind;
  wait.waits_for = WaitsFor(found);
  WaitRemedy remedy = RemedyOf(
      found, found.pass->kind == PassKind::kProgram
                 ? ", or allow the wait with --allow"
                 : Spelt(", or allow the wait with ge::Allow", ", or allow the wait with allow="));
  if (early) {
    // What only the held pass does may be due to the hold, and then more warm-up does not help.
    const bool keeps_its_fix = early->runs_with == 1 && !remedy.fix.empty();
    remedy.fix = fmt::format(
        "{}The last {} runs made no such call. If only the first ones do, raise {} by at least {}.",
        keeps_its_fix ? remedy.fix + " " : "", early->runs_without,
        Spelt("Options().Warmup", "warmup="), early->runs_with);
  }
  std::string subject = "host code";
  if (found.call != nullptr) {
    wait.call = found.call->name.str();
    if (const SourceLocation* site = BlameFor(*found.call).site) wait.location = *site;
    const std::string chain = ChainPhrase(*found.call);
    const std::string thread = ThreadPhrase(found);
    subject = CallPhrase(*found.call) + chain + (chain.empty() || !thread.empty() ? thread : ",");
    if (found.kind == WaitKind::kHostCode) subject = "host code after " + subject;
  }
  wait.cause = std::move(remedy.cause);
  wait.fix = std::move(remedy.fix);
  // With nothing of the body's pending, only the private gate held it.
  const bool would =
      found.calls_before == 0 && found.device_wide && found.kind != WaitKind::kSynchronize;
  wait.description = fmt::format(
      "{} {} for {}{}\nbecause {}.{}{}", subject, would ? "would wait" : "waits", wait.waits_for,
      found.in_some_runs ? " in some runs" : "", wait.cause, wait.fix.empty() ? "" : " ", wait.fix);
  return wait;
}

std::string WaitsText(const std::vector<Wait>& waits, bool inferred) {
  if (waits.empty()) return inferred ? "was not seen to wait in a CUDA call" : "never waits";
  std::vector<std::string> descriptions;
  descriptions.reserve(waits.size());
  for (const Wait& wait : waits) descriptions.push_back(wait.description);
  return fmt::format("waits {}:{}", Times(waits.size()), GroupedLines(descriptions));
}

std::string EvidenceLine(const Trace& trace) {
  if (FindPass(trace, PassKind::kProgram) == nullptr) return "";
  return fmt::format("\n    {}{}",
                     WaitsAreInferred(trace)
                         ? kWaitsAreInferred
                         : "That is with the streams held, in the range given to --hold.",
                     HoldFilledTheQueue(trace) ? kHoldFilledTheQueue : "");
}

std::string Describe(const AllowanceSpec& allowance) {
  std::string text;
  if (allowance.by == AllowanceSpec::By::kCall) text = "in " + allowance.glob;
  if (allowance.by == AllowanceSpec::By::kInside) text = "inside " + allowance.glob;
  if (allowance.by == AllowanceSpec::By::kFile) text = "below a line of " + allowance.glob;
  for (const WaitKind kind : allowance.kinds) {
    text += fmt::format("{} {}", text.empty() ? "for" : " or", Word(kind));
  }
  if (allowance.times) text += fmt::format(" (at most {})", Times(*allowance.times));
  return text;
}

}  // namespace gpuexpect::detail
