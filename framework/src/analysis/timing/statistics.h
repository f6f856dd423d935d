#pragma once

#include <vector>

namespace gpuexpect::detail {

// All need at least one sample.

// `percent` is from 0 to 100. Interpolates between neighbouring samples.
double Percentile(std::vector<double> samples, double percent);
double Median(std::vector<double> samples);
// The median absolute deviation, scaled to equal the standard deviation of normal data.
double Spread(std::vector<double> samples);

}  // namespace gpuexpect::detail
