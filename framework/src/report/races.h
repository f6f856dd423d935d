#pragma once

#include <cstddef>
#include <string>

#include "findings/race_verdict.h"

namespace gpuexpect::detail {

// Explaining one takes a look at the whole pass, so the rest are only counted.
inline constexpr std::size_t kMostRacesShown = 50;

// Both accesses, the memory, why nothing orders them and what would, each on lines of its own.
std::string RaceText(const OrderGraph& graph, const Race& race);

// "2 races in 49 operations on 3 streams".
std::string RacesHeadline(const RaceVerdict& verdict);

// What the command prints.
std::string RacesText(const RaceVerdict& verdict);

// What an update has done to that file.
std::string AddedRacesText(const KnownChange& change, const std::string& known_file);

// A page with no script, which draws the calls around each race.
std::string RacesHtml(const RaceVerdict& verdict, const std::string& title);

}  // namespace gpuexpect::detail
