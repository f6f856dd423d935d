#include "findings/race_finding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "analysis/blame.h"
#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// These vary with the data and with the GPU, and do not say what a kernel does.
bool IsPlainType(const std::string& word) {
  constexpr std::string_view kWords =
      " Array BFloat16 Half array bool char complex const double false float int long operator "
      "short signed true tuple unsigned void ";
  return std::isdigit(static_cast<unsigned char>(word[0])) != 0 || StartsWith(word, "__") ||
         kWords.find(" " + word + " ") != std::string_view::npos;
}

// PyTorch, Thrust and the like have one kernel for many operators, and only its template arguments
// say which one it runs: a class, or the function around a lambda.
std::vector<std::string> OperatorsIn(std::string_view arguments) {
  std::vector<std::string> operators;
  std::string word;
  int depth = 0;  // In parentheses and braces.
  for (; !arguments.empty(); arguments.remove_prefix(1)) {
    const char letter = arguments.front();
    if (depth == 0 && (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_')) {
      word += letter;
      continue;
    }
    if (!word.empty() && !StartsWith(arguments, "::") && !IsPlainType(word) &&
        std::count(operators.begin(), operators.end(), word) == 0)
      operators.push_back(word);
    word.clear();
    if (letter == '(' || letter == '{') ++depth;
    if (letter == ')' || letter == '}') --depth;
  }
  return operators;
}

std::string KernelText(const std::string& demangled) {
  const std::string whole = StableName(demangled);
  const std::vector<std::string> operators =
      OperatorsIn(std::string_view(whole).substr(std::min(whole.find('<'), whole.size())));
  const std::string text = "kernel " + WithoutEnclosingParameters(QualifiedName(demangled));
  return operators.empty() ? text : fmt::format("{}<{}>", text, fmt::join(operators, ", "));
}

// A lambda or a function object may be passed to anything, so its caller is named too.
std::string PartText(const std::string& work, const Call& call, CallSites& sites) {
  const SourceLocation* site = BlameFor(call).site;
  if (site == nullptr) return work;
  std::vector<std::string> functions;
  for (const SourceLocation* frame = site; frame != call.stack->data() + call.stack->size();
       ++frame) {
    if (!IsUsersCode(*frame)) continue;
    const std::string name = NameInChain(*frame);
    if (functions.empty() || functions.back() != name) functions.push_back(name);
    if (QualifiedName(frame->function).find("operator()") == std::string::npos) break;
  }
  std::string text = fmt::format("{} in {}", work, fmt::join(functions, ", from "));
  for (auto& [function, lines] : SitesOf({{site}})) sites[text].merge(lines);
  return text;
}

std::string AccessPart(const Pass& pass, Index at, CallSites& sites) {
  const Access& access = pass.accesses[at];
  const Call& call = pass.calls[access.call];
  const bool is_kernel = access.op != kNone && pass.ops[access.op].kind == OperationKind::kKernel;
  return PartText(is_kernel ? KernelText(pass.ops[access.op].name.str()) : call.name.str(), call,
                  sites);
}

std::string MemoryPart(const Pass& pass, Index at, CallSites& sites) {
  if (at == kNone) return "other memory";
  const Block& block = pass.blocks[at];
  if (block.call == kNone) return "variable " + block.variable.str();
  const Call& call = pass.calls[block.call];
  // In Python a pool makes the call, for whichever function first needs more.
  return IsFromPython(call) ? call.name.str() : PartText(call.name.str(), call, sites);
}

}  // namespace

AuditFinding FindingOfRace(const Pass& pass, const Race& race, CallSites& sites) {
  const RaceRule rule = race.doubt == Doubt::kNone ? RaceRule::kRace : RaceRule::kUnjudged;
  // One such finding stands for all the work that is out of order with the unseen one.
  if (race.doubt == Doubt::kAccess)
    return {rule, "", {AccessPart(pass, UnseenAccessOf(pass, race), sites), "*", "*"}};
  AuditFinding finding{rule,
                       "",
                       {AccessPart(pass, race.first, sites), AccessPart(pass, race.second, sites),
                        MemoryPart(pass, race.block, sites)}};
  std::sort(finding.chain.begin(), finding.chain.begin() + 2);
  return finding;
}

KnownFinding EntryForDoubt(const Pass& pass, const Race& doubt) {
  CallSites not_counted;
  KnownFinding entry = EntryFor(FindingOfRace(pass, doubt, not_counted), {});
  if (doubt.doubt == Doubt::kAccess) entry.pattern.chain[1] = entry.pattern.chain[2] = "*";
  return entry;
}

}  // namespace gpuexpect::detail
