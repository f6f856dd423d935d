#include <gpuexpect/allow.h>

#include <ostream>
#include <utility>

#include "report/text/wait_text.h"

namespace gpuexpect {

using By = detail::AllowanceSpec::By;

Allow Allow::Call(std::string glob) {
  return Allow({By::kCall, std::move(glob), {}, std::nullopt});
}

Allow Allow::In(std::string glob) {
  return Allow({By::kInside, std::move(glob), {}, std::nullopt});
}

Allow Allow::File(std::string glob) {
  return Allow({By::kFile, std::move(glob), {}, std::nullopt});
}

Allow Allow::Kind(WaitKind kind) { return Allow({By::kKind, "", {kind}, std::nullopt}); }

Allow Allow::QueueFull() { return Kind(WaitKind::kQueueFull); }

Allow Allow::FirstUse() {
  Allow allow = Kind(WaitKind::kModuleLoad);
  allow.spec_.kinds.push_back(WaitKind::kLocalMemory);
  allow.spec_.only_first_use = true;
  return allow;
}

Allow Allow::Times(std::size_t count) const {
  Allow limited = *this;
  limited.spec_.times = count;
  return limited;
}

std::ostream& operator<<(std::ostream& out, const Allow& allow) {
  return out << Describe(SpecOf(allow));
}

}  // namespace gpuexpect
