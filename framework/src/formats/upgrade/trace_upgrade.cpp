#include "formats/upgrade/trace_upgrade.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "formats/import/missing_work.h"
#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

bool WasImported(const Trace& trace, const Pass& pass) {
  const auto unknown = [](const Stream& stream) { return stream.kind == StreamKind::kUnknown; };
  return trace.device.cupti_version == 0 && pass.kind == PassKind::kProgram &&
         std::all_of(pass.streams.begin(), pass.streams.end(), unknown);
}

// Such a call could be left without its action, although it enqueued something.
bool WasUnknownToVersion3(const Call& call) {
  constexpr std::array kGlobs{"cu*WithAttributesAsync", "cu*Batch*Async",
                              "cuLaunchHostFunc",       "cudaLaunchHostFunc",
                              "cuStream*Capture*To*",   "cudaStream*Capture*To*"};
  return std::any_of(kGlobs.begin(), kGlobs.end(),
                     [&](const char* glob) { return MatchesGlob(glob, call.name.str()); });
}

// A gap was named for what went wrong, and not for the evidence that is missing.
void RenameGap(nlohmann::json& kind) {
  constexpr std::array<std::pair<std::string_view, Evidence>, 5> kRenamed{
      {{"hold", Evidence::kWaits},
       {"cold", Evidence::kFirstUse},
       {"incomplete", Evidence::kEnd},
       {"some-order", Evidence::kAllOrder},
       {"no-profiling", Evidence::kProfiling}}};
  auto& word = kind.get_ref<std::string&>();
  for (const auto& [before, evidence] : kRenamed) {
    if (word == before) word = Word(evidence);
  }
}

void GiveKeysOfVersion4(JsonFile& file) {
  for (const Field& pass : file.Root()["passes"].Items()) {
    if (pass.Has("collected")) pass["collected"].Fail("is not a key of this version");
    for (const Field& gap : pass["gaps"].Items()) static_cast<void>(gap["kind"].Text());
  }
  for (nlohmann::json& pass : file.document()["passes"]) {
    pass["collected"] = nlohmann::json::array();
    for (nlohmann::json& gap : pass["gaps"]) RenameGap(gap["kind"]);
  }
}

// The range of the reference kernel's times is of no use any more.
void GiveKeysOfVersion5(JsonFile& file) {
  const auto drop_range = [](nlohmann::json& conditions) {
    if (conditions.is_object()) conditions.erase("empty_kernel_range");
  };
  static_cast<void>(file.Root()["passes"].Items());
  for (nlohmann::json& pass : file.document()["passes"]) {
    if (pass.contains("conditions")) drop_range(pass["conditions"]);
    if (!pass.contains("calibrations")) continue;
    for (nlohmann::json& calibration : pass["calibrations"]) drop_range(calibration);
  }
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
    call.unexplained = imported ? MayHaveLostWork(call) : WasUnknownToVersion3(call);
  }
  for (Stall& stall : pass.stalls) {
    stall.out_of_scope = stall.place == StallPlace::kAfterCall && stall.call != kNone &&
                         pass.calls[stall.call].out_of_scope;
  }
}

}  // namespace

Trace ReadUpgradedTrace(JsonFile& file, const TraceDecoder& decode) {
  const int version = file.Root()["version"].Whole<int>();
  if (version < 4) GiveKeysOfVersion4(file);
  if (version < 5) GiveKeysOfVersion5(file);
  Trace trace = decode(file.Root());
  for (Pass& pass : trace.passes) {
    if (version < 3) UpgradeTo3(trace, pass);
    if (version < 4) UpgradeTo4(trace, pass);
  }
  return trace;
}

}  // namespace gpuexpect::detail
