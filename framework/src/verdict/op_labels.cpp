#include "verdict/op_labels.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/blame.h"
#include "support/prefixes.h"
#include "trace/symbols.h"
#include "trace/words.h"

namespace gpuexpect::detail {
namespace {

// Every Triton kernel passes through Triton's launcher, and under a default device every operator
// through PyTorch's hook. Those say nothing of whose work it is.
bool OnlyPassesItOn(const SourceLocation& frame) {
  return StartsWith(frame.function, "triton.") || EndsWith(frame.function, ".__torch_function__") ||
         EndsWith(frame.function, ".__torch_dispatch__");
}

std::string NameOfSite(const Call& call) {
  // The user's own line can stand for a whole model, so a package's function says more.
  if (IsFromPython(call))
    return NameInChain(
        *std::find_if_not(call.stack->begin(), call.stack->end() - 1, &OnlyPassesItOn));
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
