#pragma once

#include <string>

#include "analysis/order.h"

namespace gpuexpect::detail {

// Each is a clause such as "A is ordered before B", followed by indented lines.

std::string PathText(const Pass& pass, const OrderPath& path);
std::string UnorderedText(const OrderGraph& graph, OpPair pair);
std::string DependenceText(const Pass& pass, const Dependence& dependence);

}  // namespace gpuexpect::detail
