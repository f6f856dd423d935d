#include "verdict/baseline/run_figures.h"

#include "support/settings.h"
#include "verdict/contribution.h"

namespace gpuexpect::detail {

void LeaveFigures(const Snapshot& now, const std::filesystem::path& baseline) {
  namespace fs = std::filesystem;
  const std::optional<std::string> reports = TextSetting("GPUEXPECT_REPORTS");
  if (!reports) return;
  SaveBaseline(Updated(std::nullopt, ContributionOf({&now})),
               fs::path(*reports) / kFiguresFolderName /
                   fs::read_symlink("/proc/self/exe").filename() / baseline.filename());
}

}  // namespace gpuexpect::detail
