#include "verdict/baseline/pool.h"

#include <algorithm>

#include "analysis/timing/statistics.h"
#include "verdict/excuses.h"

namespace gpuexpect::detail {
namespace {

template <typename Record>
double MedianOf(const std::vector<Record>& records, double Record::* member) {
  std::vector<double> values;
  values.reserve(records.size());
  for (const Record& record : records) values.push_back(record.*member);
  return Rounded(Median(values));
}

// How far the processes lie from the pooled figure, beyond what their machines explain.
double ProcessSpread(const FigureKey& key, const Measurements& pooled,
                     const std::vector<Timing>& processes) {
  std::vector<double> residuals;
  for (const Timing& timing : processes) {
    const Measurements& process = timing.measurements;
    if (process.figures.count(key) == 0) continue;
    const Shift explained = Explained(ExcusesFor(key, pooled, timing));
    const double change = process.figures.at(key).centre - pooled.figures.at(key).centre;
    const double residual = explained.Beyond(change);
    // With its mirror image, so that the spread is taken around zero.
    residuals.insert(residuals.end(), {residual, -residual});
  }
  return Rounded(Spread(residuals));
}

}  // namespace

Measurements Pooled(const std::vector<Measurements>& processes) {
  Measurements pooled;
  pooled.processes = processes.size();
  std::vector<Calibration> calibrations;
  std::map<FigureKey, std::vector<Figure>> figures;
  std::map<PartKey, std::vector<double>> parts;
  std::vector<Timing> timings;
  for (const Measurements& process : processes) {
    timings.emplace_back().measurements = process;
    for (const auto& [key, time] : process.parts) parts[key].push_back(time);
    pooled.driver_version = std::max(pooled.driver_version, process.driver_version);
    pooled.cupti_version = std::max(pooled.cupti_version, process.cupti_version);
    calibrations.push_back(process.calibration);
    for (const auto& [key, figure] : process.figures) figures[key].push_back(figure);
  }
  for (const auto& [key, member] : kCalibrationFields)
    pooled.calibration.*member = MedianOf(calibrations, member);
  for (const auto& [key, each] : figures) {
    Figure& figure = pooled.figures[key];
    for (const auto member :
         {&Figure::centre, &Figure::spread, &Figure::crowding, &Figure::launches})
      figure.*member = MedianOf(each, member);
    for (const Figure& one : each) figure.samples += one.samples;
  }
  for (auto& [key, figure] : pooled.figures)
    figure.process_spread = ProcessSpread(key, pooled, timings);
  for (const auto& [key, each] : parts) {
    if (2 * each.size() >= processes.size()) pooled.parts[key] = Rounded(Median(each));
  }
  return pooled;
}

}  // namespace gpuexpect::detail
