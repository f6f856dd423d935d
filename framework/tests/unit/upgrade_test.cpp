// What formats/upgrade/ makes of the files of earlier releases.
#include <nlohmann/json.hpp>

#include "formats/import/load_trace.h"
#include "support/expectations.h"
#include "trace/evidence.h"
#include "verdict/baseline.h"

namespace gpuexpect::detail {
namespace {

using nlohmann::json;

json Sample(const std::string& name) {
  return json::parse(ReadFile(SOURCE_FOLDER "/framework/tests/formats/" + name + ".json"));
}

class Upgrade : public testing::Test {
 protected:
  [[nodiscard]] const std::string& Written(const json& contents) const {
    WriteFile(file_, contents.dump());
    return file_;
  }

  TemporaryFolder folder_;
  std::string file_ = folder_ / "file.json";
};

TEST_F(Upgrade, GapsGetTheNamesOfTheEvidenceThatTheyTakeAway) {
  json trace = Sample("trace_v3");
  for (const char* kind : {"records", "hold", "cold", "order", "ranges", "incomplete", "some-order",
                           "no-profiling", "counters", "samples"})
    trace["passes"][0]["gaps"].push_back({{"kind", kind}, {"reason", "why"}});
  const Trace read = LoadTrace(Written(trace));
  std::vector<std::string_view> words;
  for (const Gap& gap : read.passes.at(0).gaps) words.push_back(Word(gap.kind));
  EXPECT_THAT(words, testing::ElementsAre("records", "waits", "first-use", "order", "ranges", "end",
                                          "all-order", "profiling", "counters", "samples"));
}

TEST_F(Upgrade, KernelsThatNowShareANameAreAddedUp) {
  const json old = json::parse(R"x({
    "format": "gpuexpect baseline", "version": 3, "structure_from": "M", "overrides": {},
    "structure": {"kernels": {"k<f(float)::L>": 2, "k<f(int)::L>": 3}, "transfers": {}, "bytes": {},
                  "calls": {}, "queries": [], "waits": {}, "edges": {}},
    "kernels": {"M": {
      "k<f(float)::L>": {"launch_shapes": {"<<<1, 1>>>": 2}, "registers": 16, "instructions": 10,
                         "theoretical_occupancy": 0.5, "spreads": {"instructions": 1}},
      "k<f(int)::L>": {"launch_shapes": {"<<<1, 1>>>": 1, "<<<2, 1>>>": 2}, "registers": 32,
                       "instructions": 20, "theoretical_occupancy": 1, "local_bytes": 0}}},
    "measurements": {"M": {"driver_version": 1, "cupti_version": 1, "figures": {
      "launch_latency_us": {"centre": 4, "spread": 0, "samples": 9},
      "kernel_time_us k<f(float)::L>": {"centre": 10, "spread": 3, "samples": 9},
      "kernel_time_us k<f(int)::L>": {"centre": 20, "spread": 4, "samples": 9}}}}})x");
  SaveBaseline(LoadBaseline(Written(old)), file_);
  const json now = json::parse(ReadFile(file_));
  EXPECT_EQ(now["structure"]["kernels"], json({{"k<f::L>", 5}}));
  EXPECT_EQ(now["kernels"]["M"], json::parse(R"({"k<f::L>": {
      "launch_shapes": {"<<<1, 1>>>": 3, "<<<2, 1>>>": 2}, "registers": 32, "local_bytes": 0,
      "theoretical_occupancy": 0.5, "instructions": 30, "spreads": {"instructions": 1}}})"));
  EXPECT_EQ(now["measurements"]["M"]["figures"], json::parse(R"({
      "launch_latency_us": {"typical": 4, "least": 2.8, "most": 5.2},
      "kernel_time_us k<f::L>": {"typical": 30, "least": 30, "most": 30, "spread": 5, "launches": 5}})"));
}

TEST_F(Upgrade, SavingKeepsTheScopeOfAStructure) {
  for (const auto& [name, scope] : {std::pair{"baseline_v1", StructureScope::kOwnThreads},
                                    std::pair{"baseline_v3", StructureScope::kOwnThreads},
                                    std::pair{"baseline_v4", StructureScope::kWithHelpers}}) {
    SaveBaseline(LoadBaseline(Written(Sample(name))), file_);
    EXPECT_EQ(LoadBaseline(file_).scope, scope) << name;
  }
}

}  // namespace
}  // namespace gpuexpect::detail
