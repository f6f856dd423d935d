#pragma once

#include <string>

#include "analysis/fork_join.h"
#include "analysis/order.h"

namespace gpuexpect::detail {

// Two indented lines that name the operations as "first" and "second", each after a line break.
std::string PairLines(const Pass& pass, OpPair pair);

// Each is a clause such as "A is ordered before B", followed by indented lines.

std::string PathText(const Pass& pass, const OrderPath& path);
std::string UnorderedText(const OrderGraph& graph, OpPair pair);
std::string DependenceText(const Pass& pass, const Dependence& dependence);
std::string EscapeText(const Pass& pass, const Escape& escape);

}  // namespace gpuexpect::detail
