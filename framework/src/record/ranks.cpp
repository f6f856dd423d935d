#include <string>
#include <utility>

#include "record/program.h"
#include "record/settings.h"

namespace gpuexpect::detail {

std::filesystem::path RankedPath(std::filesystem::path trace) {
  for (const auto& [rank, size] : {std::pair{"RANK", "WORLD_SIZE"},
                                   {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    const std::optional<std::string> number = TextSetting(rank);
    if (number && TextSetting(size).value_or("1") != "1" &&
        number->find_first_not_of("0123456789") == std::string::npos) {
      return trace.replace_extension(".rank" + *number + trace.extension().string());
    }
  }
  return trace;
}

}  // namespace gpuexpect::detail
