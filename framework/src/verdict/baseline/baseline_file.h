// The parts of a baseline file that a candidate file has too. Reading gives kernels the names that
// this release would.
#pragma once

#include "support/json_file.h"
#include "verdict/baseline.h"

namespace gpuexpect::detail {

Structure ReadStructure(const Field& field);
nlohmann::ordered_json WriteStructure(const Structure& structure);

// `structure` is that of the same GPU model.
Measurements ReadMeasurements(const Field& field, const Structure& structure);
nlohmann::ordered_json WriteMeasurements(const Measurements& measurements);

StoredMemory ReadMemory(const Field& field);
nlohmann::ordered_json WriteMemory(const StoredMemory& memory);

StoredKernels ReadKernels(const Field& field);
nlohmann::ordered_json WriteKernels(const StoredKernels& kernels);

}  // namespace gpuexpect::detail
