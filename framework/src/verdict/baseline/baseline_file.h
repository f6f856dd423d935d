// The parts of a baseline file that a candidate file has too.
#pragma once

#include "support/json_file.h"
#include "verdict/baseline.h"

namespace gpuexpect::detail {

Structure ReadStructure(const Field& field);
nlohmann::ordered_json WriteStructure(const Structure& structure);

Measurements ReadMeasurements(const Field& field);
nlohmann::ordered_json WriteMeasurements(const Measurements& measurements);

StoredMemory ReadMemory(const Field& field);
nlohmann::ordered_json WriteMemory(const StoredMemory& memory);

StoredKernels ReadKernels(const Field& field);
nlohmann::ordered_json WriteKernels(const StoredKernels& kernels);

}  // namespace gpuexpect::detail
