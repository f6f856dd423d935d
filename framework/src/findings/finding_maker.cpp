#include "findings/finding_maker.h"

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "analysis/blame.h"
#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// `compiled` may be relative to a folder that is not known.
bool IsSameFile(const std::string& frame_file, const std::string& compiled) {
  const std::size_t name = compiled.rfind('/') + 1;
  if (!EndsWith(frame_file, std::string_view(compiled).substr(name))) return false;
  std::string ending = fs::path(compiled).lexically_normal().string();
  while (StartsWith(ending, "../")) ending.erase(0, 3);
  return EndsWith(fs::absolute(frame_file).string(), ending.front() == '/' ? ending : '/' + ending);
}

// Whether GoogleTest calls a test's body or its fixture from there.
bool RunsTests(const SourceLocation& frame) {
  return StartsWithAny(
      QualifiedName(frame.function),
      {"testing::Test::", "testing::internal::HandleExceptions", "testing::internal::HandleSeh",
       "testing::internal::TestFactoryImpl", "testing::internal::ParameterizedTestFactory"});
}

// What it runs falls to whichever test comes first.
bool RunsOnce(const SourceLocation& frame) {
  if (frame.module == kPythonModule) return StartsWith(frame.file, "<frozen importlib");
  return frame.function.find("call_once") != std::string::npos && !IsUsersCode(frame);
}

// "layers.forward", or just the module's name for a lambda.
std::string PythonName(const SourceLocation& frame) {
  const fs::path file = frame.file;
  const std::string module = (file.stem() == "__init__" ? file.parent_path() : file).stem();
  return frame.function.empty() ? module : module + "." + frame.function;
}

// Whether it is a comprehension or a lambda that its own file has called. Python 3.12 no longer
// gives the first a frame.
bool IsPartOfCaller(const SourceLocation& frame, const SourceLocation& caller) {
  return frame.module == kPythonModule && frame.function.empty() && frame.file == caller.file;
}

std::string NameInChain(const SourceLocation& frame) {
  if (frame.module == kPythonModule) return PythonName(frame);
  if (frame.function.empty()) return frame.module;
  const std::string name = WithoutEnclosingParameters(QualifiedName(frame.function));
  // A lambda's number changes when another is written above it.
  return name.find("{lambda") != std::string::npos ? std::string(WithoutScopes(name)) : name;
}

}  // namespace

const FindingMaker::Frame& FindingMaker::FrameAt(const SourceLocation& location) {
  Frame& frame = frames_[&location];
  if (frame.location != nullptr) return frame;
  frame = {&location, RunsTests(location), RunsOnce(location), false, std::nullopt};
  frame.in_test_file =
      !location.file.empty() &&
      std::any_of(test_files_.begin(), test_files_.end(),
                  [&](const std::string& file) { return IsSameFile(location.file, file); });
  if (IsUsersCode(location) && !StartsWith(QualifiedName(location.function), "testing::"))
    frame.name_in_chain = NameInChain(location);
  return frame;
}

std::optional<AuditFinding> FindingMaker::FindingOf(const Sighting& sighting, CallSites* sites) {
  const Blame blame = BlameFor(sighting.call, sighting.frames);
  // PyTorch's thread for the backward pass does not show who is waiting for it.
  if (sighting.frames.size() == 1 && sighting.frames[0].get().module == kOperatorModule)
    return AuditFinding{sighting.rule, sighting.call.name.str(), {blame.library}};
  // Such a library keeps what it allocates for later calls, in whichever test comes first.
  if (blame.site == nullptr || (sighting.rule == AuditRule::kLeak && blame.library_is_closed))
    return std::nullopt;
  std::vector<const Frame*> frames;
  frames.reserve(sighting.frames.size());
  for (const SourceLocation& location : sighting.frames) {
    if (frames.emplace_back(&FrameAt(location))->runs_once) return std::nullopt;
  }
  const auto first = std::find(frames.begin(), frames.end(), &FrameAt(*blame.site));
  const auto runner =
      std::find_if(first, frames.end(), [](const Frame* frame) { return frame->runs_tests; });
  // A fixture may be in a header that defines no test.
  const auto entered = runner != frames.end() && runner != first ? runner - 1 : runner;
  const auto is_tests = [&](const Frame& frame) {
    const std::string& file = frame.location->file;
    return frame.in_test_file ||
           (entered != runner && !file.empty() && file == (*entered)->location->file);
  };

  AuditFinding finding{sighting.rule, sighting.call.name.str(), {}};
  for (auto frame = first; frame != entered && !is_tests(**frame); ++frame) {
    const std::optional<std::string>& name = (*frame)->name_in_chain;
    if (!name || (frame + 1 != entered && IsPartOfCaller(*(*frame)->location, *frame[1]->location)))
      continue;
    if (sites != nullptr) AddCallSite(*sites, *name, *(*frame)->location);
    // How deep a recursion goes depends on the data.
    const auto is_same = [&](const std::string& other) { return MatchesName(other, *name); };
    if (std::none_of(finding.chain.begin(), finding.chain.end(), is_same))
      finding.chain.push_back(*name);
  }
  if (finding.chain.empty()) return std::nullopt;
  if (!blame.library.empty())
    finding.chain.insert(finding.chain.begin(), WithoutEnclosingParameters(blame.library));
  return finding;
}

}  // namespace gpuexpect::detail
