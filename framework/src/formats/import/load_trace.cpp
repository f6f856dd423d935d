#include "formats/import/load_trace.h"

#include <optional>
#include <utility>

#include "formats/import/pytorch_import.h"
#include "formats/trace_file.h"
#include "support/input_file.h"
#include "trace/dependent_launches.h"

namespace gpuexpect::detail {

Trace LoadTrace(const std::filesystem::path& path) try {
  InputFile file(path, kLargestImport);
  std::optional<Trace> trace = ImportPyTorchTrace(file);
  if (trace) {
    RequireSummableTimes(*trace, file.name());
  } else {
    file.Rewind(kLargestTrace);
    trace = ReadTrace(file);
  }
  SetAsideHeadStarts(*trace);
  return std::move(*trace);
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

}  // namespace gpuexpect::detail
