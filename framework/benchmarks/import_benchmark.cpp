// `summary` of a PyTorch trace: GPUEXPECT_BENCHMARK_TRACE, or else the shipped one many times over.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "formats/import/load_trace.h"
#include "measuring.h"
#include "report/summary.h"
#include "support/json_parser.h"
#include "trace/select.h"

namespace {

namespace fs = std::filesystem;
using namespace gpuexpect::detail;
using nlohmann::json;

// A file that is removed again.
class LongTrace {
 public:
  // The shipped run `repeats` times, end to end. `padding` adds so many events of Python's to each
  // event, as with_stack=True does.
  LongTrace(int repeats, int padding) {
    InputFile shipped(SOURCE_FOLDER "/recordings/pytorch_prefetch.json.gz", kLargestImport);
    const JsonDocument original = ParseJsonFile(shipped);
    const std::string filler = json{{"ph", "X"},
                                    {"cat", "python_function"},
                                    {"name", "train.py(12): step"},
                                    {"ts", 1.5},
                                    {"dur", 1.5}}
                                   .dump(2) +
                               ",\n";
    std::ofstream file(path_);
    file << "{\"traceEvents\": [\n";
    for (int repeat = 0; repeat < repeats; ++repeat) {
      for (const json& event : original.value["traceEvents"]) {
        file << Shifted(event, repeat) << ",\n";
        for (int one = 0; one < padding; ++one) file << filler;
      }
    }
    file << "{}]}\n";
  }
  ~LongTrace() { unlink(path_.c_str()); }
  LongTrace(const LongTrace&) = delete;
  LongTrace& operator=(const LongTrace&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  static std::string Shifted(json event, int repeat) {
    if (event.contains("ts")) event["ts"] = event["ts"].get<double>() + (1e7 * repeat);
    if (event.contains("args") && event["args"].contains("correlation"))
      event["args"]["correlation"] =
          event["args"]["correlation"].get<std::int64_t>() + (std::int64_t{1'000'000} * repeat);
    return event.dump(0);
  }

  static inline int count_ = 0;
  fs::path path_ = fs::temp_directory_path() / ("gpuexpect-" + std::to_string(getpid()) + "-" +
                                                std::to_string(count_++) + ".json");
};

void Summarise(const fs::path& path) {
  const Summary summary =
      Summarize(LoadTrace(path), ParseSelector("copies"), ParseSelector("kernels"));
  benchmark::DoNotOptimize(SummaryText(summary));
}

// json::accept is the SAX parser with a handler that does nothing.
void ParseOnly(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!json::accept(file)) throw std::runtime_error(path.string() + " is not plain JSON");
}

void SummarySpeed(benchmark::State& state) {
  const LongTrace generated(40, 0);
  const char* given = std::getenv("GPUEXPECT_BENCHMARK_TRACE");
  const fs::path path = given != nullptr ? given : generated.path();
  const double megabytes = static_cast<double>(fs::file_size(path)) / 1e6;
  while (state.KeepRunning()) {
    std::vector<double> parse;
    std::vector<double> summary;
    for (int round = 0; round < 15; ++round) {
      parse.push_back(SecondsOf([&] { ParseOnly(path); }));
      summary.push_back(SecondsOf([&] { Summarise(path); }));
    }
    state.counters["file_megabytes"] = megabytes;
    state.counters["sax_megabytes_per_second"] = megabytes / Median(parse);
    state.counters["speed_over_sax"] = Median(parse) / Median(summary);
  }
}
COMPARISON(SummarySpeed);

// The same operations in a much larger file.
void SummaryMemory(benchmark::State& state) {
  while (state.KeepRunning()) {
    for (const auto& [name, padding] : {std::pair("plain", 0), std::pair("padded", 50)}) {
      const LongTrace trace(40, padding);
      state.counters[name + std::string("_file_megabytes")] =
          static_cast<double>(fs::file_size(trace.path())) / 1e6;
      state.counters[name + std::string("_megabytes")] =
          PeakMegabytesOf([&] { Summarise(trace.path()); });
    }
  }
}
COMPARISON(SummaryMemory);

}  // namespace
