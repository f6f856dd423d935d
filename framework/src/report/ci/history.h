// A run's figures in the formats of tools that keep their history. For each, less is better.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace gpuexpect::detail {

struct HistoryPoint {
  std::string program;  // May be empty.
  std::string test;
  std::string gpu;
  std::string figure;
  double value = 0;
  double spread = 0;  // Between passes. Zero if it is exact or not known.
};

enum class HistoryFormat : std::uint8_t { kGithub, kBencher, kBencherV1, kCsv };

constexpr auto WordsFor(HistoryFormat /*format*/) {
  return std::array{"github", "bencher", "bencher-v1", "csv"};
}

std::string HistoryText(const std::vector<HistoryPoint>& points, HistoryFormat format);

}  // namespace gpuexpect::detail
