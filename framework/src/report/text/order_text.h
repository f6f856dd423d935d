#pragma once

#include <string>

#include "analysis/order/fork_join.h"
#include "analysis/order/missing_link.h"
#include "analysis/order/order.h"

namespace gpuexpect::detail {

// Two indented lines that name the operations as "first" and "second", each after a line break.
std::string PairLines(const Pass& pass, OpPair pair);

// Sentences on why "the first" is not ordered before "the second", and on what would order them.
std::string LinkText(const Pass& pass, const MissingLink& link, Index first_stream,
                     Index second_stream);

// Each is a clause such as "A is ordered before B", followed by indented lines.

std::string PathText(const Pass& pass, const OrderPath& path);
std::string UnorderedText(const OrderGraph& graph, OpPair pair);
std::string DependenceText(const Pass& pass, const Dependence& dependence);
std::string EscapeText(const Pass& pass, const StrayWork& escape);

}  // namespace gpuexpect::detail
