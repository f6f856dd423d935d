// Inference about the mean of a few independent samples.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace gpuexpect::detail {

// The chance that Student's t with that many degrees of freedom, at least one, is above `t`.
double StudentTail(double t, std::size_t freedom);

// The mean of the middle half of the samples. Unlike a median, it is finer than the ticks of the
// clock that measured them.
double MiddleMean(std::vector<double> samples);

// Of the value halfway between the means of two groups. How far those lie apart is no part of its
// error.
class Estimate {
 public:
  // Each group has at least two samples.
  explicit Estimate(const std::array<std::vector<double>, 2>& groups);

  [[nodiscard]] double mean() const { return (means_[0] + means_[1]) / 2; }
  // Half the width of the 95% confidence interval.
  [[nodiscard]] double Margin() const;
  // The chance of a mean this far from zero, in its own direction, if the true one were only
  // `distance` from zero.
  [[nodiscard]] double ChanceIfOnly(double distance) const;
  // Whether each group's own mean is that far from zero, in the same direction.
  [[nodiscard]] bool BothBeyond(double distance) const;

 private:
  std::size_t freedom_;
  std::array<double, 2> means_{};
  double error_ = 0;
};

}  // namespace gpuexpect::detail
