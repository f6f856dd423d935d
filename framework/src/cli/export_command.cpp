#include <gpuexpect/errors.h>

#include <map>
#include <set>

#include "cli/commands.h"
#include "report/ci/history.h"
#include "report/comparison.h"
#include "support/json_file.h"
#include "support/output_file.h"
#include "support/prefixes.h"
#include "verdict/baseline/run_figures.h"
#include "verdict/baseline/store.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

// Without the ratios, for which more is better.
std::vector<HistoryPoint> PointsOfBaseline(const fs::path& file) {
  const Baseline baseline = LoadBaseline(file);
  const fs::path folder = fs::absolute(file).parent_path();
  const std::string program =
      folder.parent_path().filename() == kFiguresFolderName ? folder.filename().string() : "";
  const std::string test = TitleOfBaseline(file.filename().string());
  std::vector<HistoryPoint> points;
  for (const auto& [gpu, measurements] : baseline.measurements) {
    for (const auto& [key, figure] : measurements.figures) {
      if (!IsRatio(key.kind))
        points.push_back({program, test, gpu, key.Name(), figure.typical, figure.spread});
    }
  }
  for (const auto& [gpu, memory] : baseline.memory) {
    for (const MemoryFigure figure : {MemoryFigure::kPeakDevice, MemoryFigure::kPeakPinned}) {
      const auto found = memory.find(figure);
      if (found == memory.end() || found->second == 0) continue;
      points.push_back(
          {program, test, gpu, std::string(Word(figure)), static_cast<double>(found->second)});
    }
  }
  return points;
}

// NEW's figures. The number of a test's later Record goes with the test.
std::vector<HistoryPoint> PointsOfComparison(const JsonFile& file) {
  std::vector<HistoryPoint> points;
  for (const Field& test : file.Root()["tests"].Items()) {
    for (const Field& figure : test["figures"].Items()) {
      if (figure["new"].IsNull()) continue;
      HistoryPoint& point = points.emplace_back(
          HistoryPoint{test["program"].Text(), test["name"].Text(), test["gpu"].Text(),
                       figure["name"].Text(), figure["new"].Number()});
      if (const std::size_t end = point.figure.find("] ");
          StartsWith(point.figure, "[") && end != std::string::npos) {
        point.test += " " + point.figure.substr(0, end + 1);
        point.figure.erase(0, end + 2);
      }
    }
  }
  return points;
}

// None for a trace, or for another tool's file. Either may have a value on each line.
std::vector<HistoryPoint> PointsIn(const fs::path& path) try {
  if (fs::file_size(path) > kLargestBaseline) return {};
  InputFile input(path, kLargestTrace);
  JsonDocument first = ParseJsonValue(input, path);
  if (first.HasFormat(kBaselineFormat)) return PointsOfBaseline(path);
  if (!first.HasFormat(kComparisonFormat)) return {};
  const JsonFile comparison(std::move(first), path, kComparisonFormat, kComparisonVersion);
  if (!OnlySpaceIsLeft(input)) comparison.Root().Fail("goes on after the end of its comparison");
  return PointsOfComparison(comparison);
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

}  // namespace

Status RunExport(const ExportArguments& arguments) {
  if (!fs::is_directory(arguments.folder))
    throw Error(fmt::format("there is no folder {}", arguments.folder));
  std::vector<HistoryPoint> points;
  std::map<std::array<std::string, 4>, fs::path> sources;
  for (const fs::path& path :
       std::set<fs::path>(fs::recursive_directory_iterator(arguments.folder), {})) {
    if (path.extension() != ".json" || !fs::is_regular_file(path)) continue;
    for (const HistoryPoint& point : PointsIn(path)) {
      const auto [source, added] =
          sources.try_emplace({point.program, point.test, point.gpu, point.figure}, path);
      if (!added) {
        throw Error(fmt::format("{} and {} both have figures of {:?}. Name the folder of one run",
                                source->second.string(), path.string(), point.test));
      }
      points.push_back(point);
    }
  }
  if (points.empty()) {
    throw Error(fmt::format(
        "{} has no figures. Tests with a baseline leave theirs in the folder of GPUEXPECT_REPORTS",
        arguments.folder));
  }
  const std::string text =
      HistoryText(points, FromWord<HistoryFormat>(arguments.format).value_or(HistoryFormat::kCsv));
  if (arguments.output) {
    WriteWholeFile(*arguments.output, text);
  } else {
    fmt::print("{}", text);
  }
  return Status::kHolds;
}

}  // namespace gpuexpect::detail
