#include "verdict/op_labels.h"

#include <fmt/format.h>

#include "analysis/blame.h"
#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

std::string NameOfSite(const Call& call) {
  // The user's own line can stand for a whole model, so a package's function says more.
  if (IsFromPython(call)) return NameInChain(call.stack->front());
  const Blame blame = BlameFor(call);
  if (blame.site == nullptr) return blame.library.empty() ? "unknown code" : blame.library;
  return (blame.library.empty() ? "" : blame.library + " in ") + NameInChain(*blame.site);
}

}  // namespace

std::string OpLabels::operator()(const Op& op) {
  if (op.kind == OperationKind::kMemset) return "memset";
  if (op.kind == OperationKind::kCopy)
    return fmt::format("copy {} to {}", Word(op.source), Word(op.destination));
  const auto [entry, added] = kernels_.try_emplace(&op.name.str());
  if (added) entry->second = WithoutEnclosingParameters(StableName(op.name.str()));
  return entry->second;
}

const std::string& OpLabels::SiteOf(const Call& call) {
  const auto [entry, added] = sites_.try_emplace(call.stack.get());
  if (added) entry->second = NameOfSite(call);
  return entry->second;
}

}  // namespace gpuexpect::detail
