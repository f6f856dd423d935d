// The parts of a baseline file that a candidate file has too.
#pragma once

#include "baseline/baseline.h"
#include "io/json_file.h"

namespace gpuexpect::detail {

Structure ReadStructure(const Field& field);
nlohmann::ordered_json WriteStructure(const Structure& structure);

Measurements ReadMeasurements(const Field& field);
nlohmann::ordered_json WriteMeasurements(const Measurements& measurements);

StoredKernels ReadKernels(const Field& field);
nlohmann::ordered_json WriteKernels(const StoredKernels& kernels);

}  // namespace gpuexpect::detail
