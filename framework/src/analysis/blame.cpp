#include "analysis/blame.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <initializer_list>

#include "support/prefixes.h"
#include "trace/cuda_calls.h"
#include "trace/libraries.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

bool IsLaunchStub(const SourceLocation& frame) {
  return ContainsAny(frame.function, {"__device_stub_"});
}

bool IsCudaRuntime(const SourceLocation& frame) {
  return StartsWithAny(frame.module, {"libcudart."}) || IsStaticEntryPoint(frame, {"cuda"}) ||
         StartsWithAny(frame.function, {"libcudart_static_", "__cuda"});
}

bool IsGpuLibrary(const SourceLocation& frame) {
  return frame.module == kOperatorModule || IsClosedGpuLibrary(frame) || IsCcclHeader(frame.file) ||
         StartsWithAny(QualifiedName(frame.function), {"thrust::", "cub::"});
}

// torch.compile names the Python and the Triton code that it generates after their hashes, in
// whichever folder its cache is.
bool IsNamedByHash(const std::filesystem::path& file) {
  constexpr std::size_t kShortestHash = 32;
  const std::string name = file.stem();
  return name.size() >= kShortestHash &&
         name.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz") == std::string::npos;
}

bool IsPlumbing(const SourceLocation& frame) {
  if (frame.module == kPythonModule) {
    return ContainsAny(frame.file, {"site-packages/", "dist-packages/", "/lib/python3", "<frozen ",
                                    "<eval_with_key>", "/torchinductor_"}) ||
           IsNamedByHash(frame.file);
  }
  return IsCudaRuntime(frame) || IsLaunchStub(frame) ||
         StartsWithAny(frame.module, {"libcuda.", "libcupti.", "libnvidia-", "libc.so",
                                      "libstdc++.", "libgpuexpect_preload.", "ld-linux", "libdl.",
                                      "libpthread.", "libasan.", "libtsan."}) ||
         IsOpenMp(frame.module) || IsToolchainHeader(frame.file) ||
         StartsWithAny(
             QualifiedName(frame.function),
             {"std::", "cuda::std::", "gpuexpect::", "__gnu_cxx::", "__nv_", "__wrapper__"});
}

// nvcc gives each kernel a host function of the same name, placed at the kernel's definition. It
// calls a stub whose name holds the kernel's.
bool IsKernelWrapper(const SourceLocation& frame, const SourceLocation& inner) {
  if (!IsLaunchStub(inner)) return false;
  const std::string name = BareName(frame.function);
  return ContainsAny(inner.function, {std::to_string(name.size()) + name}) ||
         BareName(inner.function) == "__wrapper__device_stub_" + name ||
         BareName(inner.function) == "__device_stub_" + name;
}

// A lambda and the line that passes it on are often the same. And where GCC splits a function, it
// shows the second half as inlined into the function itself.
bool AddsNothing(const SourceLocation& caller, const SourceLocation& callee) {
  const bool split = caller.offset != 0 && caller.offset == callee.offset &&
                     !caller.function.empty() &&
                     QualifiedName(caller.function) == QualifiedName(callee.function);
  return caller.file == callee.file && (caller.line == callee.line || split);
}

template <typename Frames>
Blame BlameAmong(const Call& call, const Frames& frames) {
  Blame blame;
  bool runtime_frame_due = IsRuntimeCall(call);
  const SourceLocation* inner = nullptr;
  const SourceLocation* library = nullptr;
  for (const SourceLocation& frame : frames) {
    const bool users = IsUsersCode(frame) && (inner == nullptr || !IsKernelWrapper(frame, *inner));
    inner = &frame;
    if (blame.site != nullptr) {
      if (!users || frame.file.empty()) continue;
      blame.caller = &frame;
      break;
    }
    // In a stripped program, the first nameless frame is the static runtime's entry point.
    const bool nameless_runtime =
        users && runtime_frame_due && frame.function.empty() && frame.file.empty();
    if (nameless_runtime || IsCudaRuntime(frame)) {
      runtime_frame_due = false;
    } else if (users) {
      blame.site = &frame;
      if (!frame.file.empty()) break;
    } else if (IsGpuLibrary(frame)) {
      runtime_frame_due = false;
      blame.library_is_closed = frame.file.empty();
      library = &frame;
    }
  }
  if (library != nullptr) blame.library = PlainCallName(NameInChain(*library));
  return blame;
}

}  // namespace

bool IsUsersCode(const SourceLocation& frame) { return !IsPlumbing(frame) && !IsGpuLibrary(frame); }

std::string NameInChain(const SourceLocation& frame) {
  if (frame.module == kPythonModule)
    return frame.function.empty() ? std::filesystem::path(frame.file).stem().string()
                                  : frame.function;
  // A name that is too long to demangle has template arguments and hashes in it.
  const bool is_nameless = frame.function.empty() || StartsWith(frame.function, "_Z");
  return is_nameless ? frame.module : NameInSource(frame.function);
}

Blame BlameFor(const Call& call) { return call.stack ? BlameAmong(call, *call.stack) : Blame(); }

Blame BlameFor(const Call& call, const LastingFrames& frames) { return BlameAmong(call, frames); }

const Call& OriginOf(const Pass& pass, const Op& op) {
  const Call& call = pass.calls[op.call];
  if (call.graph == kNone || op.node == kNone) return call;
  const Call& captured_by = pass.graphs[call.graph].nodes[op.node].captured_by;
  return captured_by.stack && !captured_by.stack->empty() ? captured_by : call;
}

BlameChain ChainFor(const Call& call) {
  BlameChain chain;
  const SourceLocation* blamed = BlameFor(call).Line();
  if (blamed == nullptr) return chain;
  const SourceLocation* last = blamed;
  for (const SourceLocation& frame : *call.stack) {
    if (&frame < blamed && frame.module == kPythonModule) chain.inside.push_back(&frame);
    if (&frame <= blamed) continue;
    if (StartsWithAny(QualifiedName(frame.function), {"testing::"})) break;
    if (frame.file.empty() || !IsUsersCode(frame) || AddsNothing(frame, *last)) continue;
    last = chain.callers.emplace_back(&frame);
  }
  return chain;
}

bool IsFromPython(const Call& call) {
  return call.stack && !call.stack->empty() &&
         (call.stack->front().module == kPythonModule ||
          call.stack->front().module == kOperatorModule);
}

std::string FileAndLine(const SourceLocation& frame) {
  return fmt::format("{}:{}", std::filesystem::path(frame.file).filename().string(), frame.line);
}

std::string CallAndLine(const Call& call) {
  const SourceLocation* site = BlameFor(call).site;
  if (site == nullptr || site->file.empty()) return call.name.str();
  return fmt::format("{} at {}", call.name.str(), FileAndLine(*site));
}

bool InSameLibraryCall(const Call& a, const Call& b) {
  const Blame first = BlameFor(a);
  const Blame second = BlameFor(b);
  if (first.library.empty() || first.library != second.library || first.site == nullptr ||
      second.site == nullptr) {
    return false;
  }
  // Offsets differ where the library was inlined into the user's function; lines do not.
  const auto same_place = [](const SourceLocation& x, const SourceLocation& y) {
    return x.file.empty() ? x.module == y.module && x.offset == y.offset
                          : x.file == y.file && x.line == y.line;
  };
  return std::equal(first.site, a.stack->data() + a.stack->size(), second.site,
                    b.stack->data() + b.stack->size(), same_place);
}

bool IsBelowFunction(const Call& call, std::string_view glob) {
  return call.stack && std::any_of(call.stack->begin(), call.stack->end(), [&](const auto& frame) {
           return !frame.function.empty() &&
                  (MatchesFunction(glob, frame.function) || glob == PlainCallName(frame.function));
         });
}

bool IsBelowFile(const Call& call, std::string_view glob) {
  const auto matches = [&](const SourceLocation& frame) {
    // A trace has some files relative to the working directory, and others with their whole path.
    const std::string path = StartsWith(frame.file, "/") ? frame.file : "/" + frame.file;
    return !frame.file.empty() &&
           (MatchesGlob(glob, path) || MatchesGlob("*/" + std::string(glob), path));
  };
  return call.stack && std::any_of(call.stack->begin(), call.stack->end(), matches);
}

}  // namespace gpuexpect::detail
