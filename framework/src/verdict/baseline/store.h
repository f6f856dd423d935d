// Where baselines live, and changing one while other processes may.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "verdict/baseline.h"

namespace gpuexpect::detail {

// A file name that is safe, and distinct for each test, `name` and `repeat`. `repeat` counts from 1
// the baselines of one test that have the same name.
std::string BaselineFileName(std::string_view suite, std::string_view test, std::string_view name,
                             int repeat = 1);

// Whether a file system that ignores letter case would take these two for one.
bool AreNamesakes(std::string_view a, std::string_view b);

struct Namesakes {
  bool are_known = false;   // To the caller, who may know of files that are not stored yet.
  bool may_rename = false;  // A stored file, if its namesake is stored too.
};

// The file of the baseline with that BaselineFileName. A new one that has a namesake gets a mark
// that tells them apart. Throws Error.
std::filesystem::path BaselineFileIn(const std::filesystem::path& folder, const std::string& name,
                                     Namesakes namesakes);

// The part of a file name that says which test it is for. Nothing if BaselineFileName cannot have
// made it.
std::optional<std::string> TestPartOf(std::string_view file_name);

// The test's name and the baseline's own, as they were before BaselineFileName. For any other file,
// its stem.
std::string TitleOfBaseline(const std::string& file_name);

// Nothing if there is no such file. Throws Error.
std::optional<Baseline> LoadBaselineIfAny(const std::filesystem::path& path);

// Saves what `change` makes of the file's contents, unless that is nothing. No other process's
// change comes between the reading and the writing. Returns whether it saved. Throws Error.
bool ChangeBaseline(const std::filesystem::path& path,
                    const std::function<std::optional<Baseline>(std::optional<Baseline>)>& change);

}  // namespace gpuexpect::detail
