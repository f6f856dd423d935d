#include "processes/build_id.h"

#include <link.h>

#include <filesystem>

#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// A build id is one of a module's notes, and the others never change without it.
int AddNotes(dl_phdr_info* module, std::size_t /*size*/, void* notes) {
  if (StartsWithAny(std::filesystem::path(module->dlpi_name).filename().string(),
                    {"libcuda.", "libnvidia-", "linux-vdso"}))
    return 0;
  for (int at = 0; at < module->dlpi_phnum; ++at) {
    const auto& part = module->dlpi_phdr[at];
    if (part.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* start = reinterpret_cast<const char*>(module->dlpi_addr + part.p_vaddr);
    static_cast<std::string*>(notes)->append(start, part.p_memsz);
  }
  return 0;
}

}  // namespace

std::string BuildIdOfThisProgram() {
  std::string notes;
  dl_iterate_phdr(&AddNotes, &notes);
  return Fingerprint(notes);
}

}  // namespace gpuexpect::detail
