#include <string>
#include <utility>

#include "processes/program.h"
#include "support/settings.h"

namespace gpuexpect::detail {

std::optional<std::string> RankInJob() {
  for (const auto& [rank, size] : {std::pair{"RANK", "WORLD_SIZE"},
                                   {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    std::optional<std::string> number = TextSetting(rank);
    if (number && TextSetting(size).value_or("1") != "1" &&
        number->find_first_not_of("0123456789") == std::string::npos) {
      return number;
    }
  }
  return std::nullopt;
}

std::filesystem::path RankedPath(std::filesystem::path trace) {
  const std::optional<std::string> rank = RankInJob();
  return rank ? trace.replace_extension(".rank" + *rank + trace.extension().string()) : trace;
}

}  // namespace gpuexpect::detail
