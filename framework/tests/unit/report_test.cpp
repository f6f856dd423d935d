// The Markdown and Perfetto reports, and what all formats share.
#include <nlohmann/json.hpp>

#include "support/reports.h"

namespace {

using nlohmann::json;
using testing::Not;
using Reports = ReportTest;

TEST_F(Reports, MarkdownHasFindingsWorkAndChanges) {
  EXPECT_THAT(
      Report("run.md", {kRegressed, "--against", kGood}),
      Says("### The host waits 8 times", "chunked_pipeline.cu:", "| `download of 8 MiB` | 8 |",
           "## What changed since `pipeline.json`", "+ copy device to pageable: 0 -> 8"));
  EXPECT_THAT(ReadFile(folder_ / "run.md"),
              testing::ContainsRegex("`copy_kernel_overlap`[^\n]*regressed"));
  EXPECT_THAT(Report("same.txt", {kGood, "--against", kGood, "--format", "markdown"}),
              Says("The structure is the same."));
  EXPECT_THAT(Report("run.md", {kGood, "--in", "chunk"}),
              testing::AllOf(Says("24 operations"), Not(Says("produce"))));
}

TEST_F(Reports, NamesStayOnTheirLineAndInsideCodeInMarkdownAndMessages) {
  const std::string markdown = Report("run.md", {HostileTrace()});
  EXPECT_THAT(markdown, Says("# `<b>.json`", "- GPU: ```` </script>",
                             "`\\|```\\n::error::# ```` | 1 |", "\n````text\n"));
  for (const std::string& text :
       {markdown, Gpuexpect({"summary", HostileTrace()}).output,
        Gpuexpect({"check", HostileTrace(), "--async"}).output,
        Gpuexpect({"doctor", HostileTrace()}).output,
        Gpuexpect({"check", HostileTrace(), "--before", "kernels:x", "copies"}).output,
        Gpuexpect({"check", HostileTrace(), "--baseline", folder_ / "new.json", "--update"})
            .output}) {
    EXPECT_THAT(text, Not(testing::ContainsRegex("\n *::error")));
  }
}

TEST_F(Reports, PerfettoSlicesNeverOverlapAndEveryFlowJoinsTwo) {
  const json events =
      json::parse(Report("run.json", {kRegressed, "--against", kGood}))["traceEvents"];
  std::map<int, std::vector<std::pair<double, double>>> tracks;
  std::map<int, std::vector<json>> flows;
  for (const json& event : events) {
    if (event["ph"] == "s" || event["ph"] == "f") flows[event["id"]].push_back(event);
    if (event["ph"] != "X") continue;
    auto& track = tracks[event["tid"]];
    const double start = event["ts"];
    EXPECT_LE(track.empty() ? 0 : track.back().second, start + 1e-6);
    track.emplace_back(start, start + event["dur"].get<double>());
  }
  std::map<std::string, int> names;
  for (const auto& [id, ends] : flows) {
    ASSERT_EQ(ends.size(), 2U);
    EXPECT_EQ(ends[0]["name"], ends[1]["name"]);
    for (const json& end : ends) {
      const auto& track = tracks[end["tid"]];
      EXPECT_TRUE(std::any_of(track.begin(), track.end(), [&](const auto& slice) {
        return slice.first <= end["ts"] && end["ts"] <= slice.second;
      }));
    }
    ++names[ends[0]["name"]];
  }
  EXPECT_EQ(names["launch"], 2 * 29);
  EXPECT_EQ(names["event"], 2 * 18);
  EXPECT_THAT(json::parse(Report("run.json", {HostileTrace()})).dump(),
              Says(json(kHostile).dump()));
}

TEST_F(Reports, RecordingWithNoTimedPassIsDrawnAndSaysThatItWasHeld) {
  Program p;
  p.Launch("k", p.AddStream("A")).Run(0).Save(folder_ / "once.json");
  EXPECT_THAT(Report("run.md", {folder_ / "once.json"}),
              testing::AllOf(Says("The streams were held", "`k`"), Not(Says("Span"))));
}

TEST_F(Reports, OnlySourceFilesAreQuoted) {
  WriteFile(folder_ / "secret.txt", "the password\n");
  WriteFile(folder_ / "user.cu", "  the launch\n");
  Program p;
  const Index stream = p.AddStream("A");
  for (const char* file : {"secret.txt", "user.cu"})
    p.Launch("k", stream).Under({{folder_ / file, 1, "f()", "app", 0}});
  p.Run().Save(folder_ / "run.json");
  EXPECT_THAT(Report("run.html", {folder_ / "run.json"}),
              testing::AllOf(Says("\"the launch\""), Not(Says("password"))));
}

TEST_F(Reports, NeverReplaceTheirTrace) {
  const std::string trace = HostileTrace();
  const std::string before = ReadFile(trace);
  EXPECT_THAT(Gpuexpect({"report", trace, "-o", trace}).output, Says("would replace the trace"));
  EXPECT_EQ(ReadFile(trace), before);
}

}  // namespace
