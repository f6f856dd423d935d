#include "support/spelling.h"

#include <atomic>

namespace gpuexpect::detail {
namespace {

std::atomic<bool> for_python = false;

}  // namespace

void SpellForPython() { for_python = true; }

bool SpellsForPython() { return for_python; }

}  // namespace gpuexpect::detail
