#pragma once

#include <set>
#include <string>

#include "trace/trace.h"

namespace gpuexpect::detail {

// What earlier recordings have run, and so is no longer cold.
class History {
 public:
  static History& Get() {
    static History history;
    return history;
  }

  // Each returns whether there was nothing new.
  bool AddBody(const void* identity) { return !bodies_.insert(identity).second; }
  bool AddKernels(const Pass& pass) {
    const std::size_t known = kernels_.size();
    bool any = false;
    for (const Op& op : pass.ops) {
      if (op.kind != OperationKind::kKernel) continue;
      kernels_.insert(op.name.str());
      any = true;
    }
    return any && kernels_.size() == known;
  }

 private:
  std::set<const void*> bodies_;
  std::set<std::string> kernels_;
};

}  // namespace gpuexpect::detail
