#include "import/load_trace.h"

#include <optional>
#include <utility>

#include "import/pytorch_import.h"
#include "io/input_file.h"
#include "io/trace_file.h"

namespace gpuexpect::detail {

Trace LoadTrace(const std::filesystem::path& path) {
  InputFile file(path, kLargestImport);
  if (std::optional<Trace> imported = ImportPyTorchTrace(file)) {
    RequireSummableTimes(*imported, file.name());
    return std::move(*imported);
  }
  file.Rewind(kLargestTrace);
  return ReadTrace(file);
}

}  // namespace gpuexpect::detail
