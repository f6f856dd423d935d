// Whether a time differs between two builds. docs/how-it-works.md gives the rules in words.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "verdict/verdict.h"

namespace gpuexpect::detail {

// Fewer pairs decide nothing, and show no change.
inline constexpr std::size_t kLeastPairs = 4;
// Processes can fall into two groups, such as by where their memory lies. With fewer pairs, each
// side's could all be of one group by chance, and would then look exact.
inline constexpr std::size_t kLeastPairsForAChange = 8;

struct PairRules {
  double gpu_threshold = 0.01;
  double host_threshold = 0.05;
  std::size_t most_pairs = 32;
};

// The side that starts first gets other GPU memory than the second does, which changes some times
// by a fixed amount. So the two swap places from one pair to the next. Pairs count from zero.
constexpr bool NewStartsFirst(std::size_t pair) { return pair % 2 == 1; }

// One figure of one Record, over the pairs of processes so far. Times are in microseconds.
struct PairedFigure {
  std::map<std::size_t, BothSides<double>> pairs;  // By their number.
  BothSides<std::optional<double>> unpaired;       // From a pair in which the other side lacked it.
  double launches = 1;
  double paced_share = 0;  // Of a span: how much of it the host's CPU or memory paces.
};
using PairedFigures = std::map<FigureKey, PairedFigure>;

inline bool NeedsMorePairs(const FigureVerdict& figure) {
  return figure.finding == Finding::kUndecided && figure.pairs.any() && !figure.pairs.minor;
}

// Whether NEW launches other kernels than OLD, or launches them more or less often.
enum class Launches : bool { kSame, kDiffer };

// `figures_in_test` counts those of the test's other Records too.
std::vector<FigureVerdict> JudgeFigures(const PairedFigures& figures, const PairRules& rules,
                                        std::size_t figures_in_test,
                                        Launches launches = Launches::kSame);

}  // namespace gpuexpect::detail
