// Reading version 1 of known findings, of known races and of an audit's results. Each function
// leaves any other document as it is, and so also what is damaged, for the reader to name.
#pragma once

#include "support/json_parser.h"

namespace gpuexpect::detail {

JsonDocument UpgradedKnownFindings(JsonDocument parsed);
JsonDocument UpgradedAuditResults(JsonDocument parsed);

}  // namespace gpuexpect::detail
