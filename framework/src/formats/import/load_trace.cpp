#include "formats/import/load_trace.h"

#include <optional>
#include <utility>

#include "formats/import/pytorch_import.h"
#include "formats/trace_file.h"
#include "support/input_file.h"

namespace gpuexpect::detail {

Trace LoadTrace(const std::filesystem::path& path) try {
  InputFile file(path, kLargestImport);
  if (std::optional<Trace> imported = ImportPyTorchTrace(file)) {
    RequireSummableTimes(*imported, file.name());
    return std::move(*imported);
  }
  file.Rewind(kLargestTrace);
  return ReadTrace(file);
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

}  // namespace gpuexpect::detail
