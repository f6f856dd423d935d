// Tells what has changed by itself from what only comes with another change.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verdict/compare.h"

namespace gpuexpect::detail {

// Points into the comparison. The two entries of a paired kernel are in neither list of changes.
struct Folded {
  std::vector<const StructureChange*> changes;
  std::vector<const FigureVerdict*> figures;  // That have moved, worst first.
  std::vector<const StructureChange*> following_changes;
  std::vector<const FigureVerdict*> following_figures;
};
Folded Fold(const Comparison& comparison);

// An entry of `other_steps` as one of the section that it begins with. Any other as it is.
StructureChange InItsOwnSection(StructureChange change);

bool IsOfAGraphLaunch(const StructureChange& change);

// Whether it is the old or the new name of a kernel that has taken another's place.
bool IsOfAPair(const StructureChange& change, const Comparison& comparison);

// How the count of that kernel or transfer has changed, across a change of its name too.
std::optional<StructureChange> CountChangeOf(const std::string& work, const Comparison& comparison);

}  // namespace gpuexpect::detail
