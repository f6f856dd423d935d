#include "analysis/audit_findings.h"

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "analysis/blame.h"
#include "trace/prefixes.h"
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
  return frame.function.find("call_once") != std::string::npos && !IsUsersCode(frame);
}

std::string_view WithoutScopes(std::string_view name) {
  const std::size_t scope_end = name.rfind("::");
  return scope_end == std::string_view::npos ? name : name.substr(scope_end + 2);
}

std::string NameInChain(const SourceLocation& frame) {
  if (frame.function.empty()) return frame.module;
  const std::string name = WithoutEnclosingParameters(QualifiedName(frame.function));
  // A lambda's number changes when another is written above it.
  return name.find("{lambda") != std::string::npos ? std::string(WithoutScopes(name)) : name;
}

// Where a function with internal linkage is inlined, debug information leaves out its scopes.
bool MatchesName(std::string_view glob, std::string_view name) {
  const auto matches = [](std::string_view part, std::string_view text) {
    return part.find_first_of("*?") == std::string_view::npos ? part == text
                                                              : MatchesGlob(part, text);
  };
  const std::string_view bare_glob = WithoutScopes(glob);
  const std::string_view bare_name = WithoutScopes(name);
  return matches(glob, name) || ((bare_glob == glob || bare_name == name) && bare_glob != "*" &&
                                 matches(bare_glob, bare_name));
}

bool MatchesChain(const std::vector<std::string>& globs, const std::vector<std::string>& names) {
  // Whether the globs so far can stand for the first so many names.
  std::vector<bool> reaches(names.size() + 1);
  reaches[0] = true;
  for (const std::string& glob : globs) {
    const auto first = std::find(reaches.begin(), reaches.end(), true);
    if (first == reaches.end()) return false;
    if (glob == "*") {
      std::fill(first, reaches.end(), true);
      continue;
    }
    for (std::size_t count = names.size(); count > 0; --count)
      reaches[count] = reaches[count - 1] && MatchesName(glob, names[count - 1]);
    reaches[0] = false;
  }
  return reaches.back();
}

}  // namespace

std::optional<AuditFinding> FindingOf(const Sighting& sighting,
                                      const std::set<std::string>& test_files) {
  const Blame blame = BlameFor(sighting.call);
  // Such a library keeps what it allocates for later calls, in whichever test comes first.
  if (blame.site == nullptr || (sighting.rule == AuditRule::kLeak && blame.library_is_closed))
    return std::nullopt;
  const Stack& stack = *sighting.call.stack;
  if (std::any_of(stack.begin(), stack.end(), &RunsOnce)) return std::nullopt;
  const auto first = stack.begin() + (blame.site - stack.data());
  const auto runner = std::find_if(first, stack.end(), &RunsTests);
  // A fixture may be in a header that defines no test.
  const SourceLocation* entered = runner != stack.end() && runner != first ? &runner[-1] : nullptr;
  const auto is_tests = [&](const SourceLocation& frame) {
    const auto is_its_file = [&](const std::string& file) { return IsSameFile(frame.file, file); };
    return &frame == entered || (!frame.file.empty() &&
                                 ((entered != nullptr && frame.file == entered->file) ||
                                  std::any_of(test_files.begin(), test_files.end(), is_its_file)));
  };

  AuditFinding finding{sighting.rule, sighting.call.name.str(), {}};
  for (auto frame = first; frame != runner && !is_tests(*frame); ++frame) {
    if (!IsUsersCode(*frame) || StartsWith(QualifiedName(frame->function), "testing::")) continue;
    // How deep a recursion goes depends on the data.
    std::string name = NameInChain(*frame);
    const auto is_same = [&](const std::string& other) { return MatchesName(other, name); };
    if (std::none_of(finding.chain.begin(), finding.chain.end(), is_same))
      finding.chain.push_back(std::move(name));
  }
  if (finding.chain.empty()) return std::nullopt;
  if (!blame.library.empty())
    finding.chain.insert(finding.chain.begin(), WithoutEnclosingParameters(blame.library));
  return finding;
}

bool Covers(const AuditFinding& pattern, const AuditFinding& finding) {
  return pattern.rule == finding.rule && MatchesName(pattern.call, finding.call) &&
         MatchesChain(pattern.chain, finding.chain);
}

}  // namespace gpuexpect::detail
