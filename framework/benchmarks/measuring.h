// Each benchmark here is one comparison, made side by side. Its results are its counters.
#pragma once

#include <benchmark/benchmark.h>
#include <malloc.h>

#include <chrono>
#include <fstream>
#include <string>
#include <vector>

#include "analysis/timing/statistics.h"

#define COMPARISON(function) BENCHMARK(function)->Iterations(1)->Unit(benchmark::kMillisecond)

using gpuexpect::detail::Median;

template <typename Work>
double SecondsOf(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <typename Work>
double MedianSeconds(int runs, const Work& work) {
  std::vector<double> seconds(static_cast<std::size_t>(runs));
  for (double& one : seconds) one = SecondsOf(work);
  return Median(seconds);
}

// `key` is a line of /proc/self/status.
inline double StatusMegabytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != key + ":") {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

// How far the process's resident memory rises during `work`.
template <typename Work>
double PeakMegabytesOf(const Work& work) {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak.
  const double before = StatusMegabytes("VmRSS");
  work();
  return StatusMegabytes("VmHWM") - before;
}
