#include "verdict/baseline/run_figures.h"

#include "support/settings.h"
#include "verdict/compare.h"

namespace gpuexpect::detail {

void LeaveFigures(const Snapshot& now, const std::filesystem::path& baseline) {
  namespace fs = std::filesystem;
  const std::optional<std::string> reports = TextSetting("GPUEXPECT_REPORTS");
  if (!reports) return;
  Contribution run{now.model, now.structure,
                   now.timing.WhyDisturbed() ? Measurements() : WorthStoring(now.timing),
                   now.kernels.kernels};
  run.memory = now.MemoryTotals();
  SaveBaseline(Updated(std::nullopt, run), fs::path(*reports) / kFiguresFolderName /
                                               fs::read_symlink("/proc/self/exe").filename() /
                                               baseline.filename());
}

}  // namespace gpuexpect::detail
