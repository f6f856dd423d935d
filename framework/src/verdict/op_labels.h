#pragma once

#include <fmt/format.h>

#include <string>
#include <unordered_map>

#include "trace/symbols.h"
#include "trace/trace.h"
#include "trace/words.h"

namespace gpuexpect::detail {

// What a baseline calls an operation.
class OpLabels {
 public:
  std::string operator()(const Op& op) {
    if (op.kind == OperationKind::kMemset) return "memset";
    if (op.kind == OperationKind::kCopy) {
      return fmt::format("copy {} to {}", Word(op.source), Word(op.destination));
    }
    const auto [entry, added] = kernels_.try_emplace(&op.name.str());
    if (added) entry->second = WithoutEnclosingParameters(StableName(op.name.str()));
    return entry->second;
  }

 private:
  std::unordered_map<const std::string*, std::string> kernels_;
};

}  // namespace gpuexpect::detail
