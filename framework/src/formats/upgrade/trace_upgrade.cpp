#include "formats/upgrade/trace_upgrade.h"

#include <algorithm>
#include <array>

#include "trace/cuda_calls.h"

namespace gpuexpect::detail {
namespace {

bool WasImported(const Trace& trace, const Pass& pass) {
  const auto unknown = [](const Stream& stream) { return stream.kind == StreamKind::kUnknown; };
  return trace.device.cupti_version == 0 && pass.kind == PassKind::kProgram &&
         std::all_of(pass.streams.begin(), pass.streams.end(), unknown);
}

// Only the local memory of the kernels launched outside a graph was read.
void UpgradeTo3(const Trace& trace, Pass& pass) {
  if (trace.device.cupti_version == 0) return;
  for (Op& op : pass.ops) op.local_bytes_known = pass.calls[op.call].action == Action::kLaunch;
}

// A pass had all the evidence for which it had no gap.
void UpgradeTo4(const Trace& trace, Pass& pass) {
  const bool imported = WasImported(trace, pass);
  pass.collected = EvidenceSet::All();
  for (const Evidence later : {Evidence::kPriorities, Evidence::kPaging, Evidence::kAllocations})
    pass.collected.Remove(later);
  if (imported) {
    pass.collected.Remove(Evidence::kStreamKinds);
    pass.collected.Remove(Evidence::kModuleLoads);
  }
  if (pass.kind == PassKind::kTimed) return;
  for (Call& call : pass.calls) {
    if (call.action != Action::kNone) continue;
    call.unexplained =
        imported ? MakesOperations(FactsOf(call).action) : WasUnknownToVersion3(call.name.str());
  }
  for (Stall& stall : pass.stalls) {
    stall.out_of_scope = stall.place == StallPlace::kAfterCall && stall.call != kNone &&
                         pass.calls[stall.call].out_of_scope;
  }
}

}  // namespace

std::optional<Evidence> EvidenceOfOldGap(std::string_view word) {
  constexpr std::array<std::string_view, 10> kWords{
      "records",    "hold",       "cold",         "order",    "ranges",
      "incomplete", "some-order", "no-profiling", "counters", "samples"};
  const auto* const found = std::find(kWords.begin(), kWords.end(), word);
  if (found == kWords.end()) return std::nullopt;
  return static_cast<Evidence>(found - kWords.begin());
}

void Upgrade(Trace& trace, int version) {
  for (Pass& pass : trace.passes) {
    if (version < 3) UpgradeTo3(trace, pass);
    if (version < 4) UpgradeTo4(trace, pass);
  }
}

}  // namespace gpuexpect::detail
