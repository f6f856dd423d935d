// A fixture for the tests of `gpuexpect report`.
#pragma once

#include "support/baselines.h"
#include "support/program.h"

class ReportTest : public testing::Test {
 protected:
  static constexpr const char* kGood = SOURCE_FOLDER "/recordings/pipeline.json";
  static constexpr const char* kRegressed =
      SOURCE_FOLDER "/recordings/pipeline_pageable_output.json";
  static constexpr const char* kHostile =
      "</script><!--<img/src=x/onerror=document.title='run'>\"`|```\n::error::#";

  // The report's text. It runs where the recordings' source files are.
  [[nodiscard]] std::string Report(const std::string& file,
                                   std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"env", "-C", SOURCE_FOLDER, GPUEXPECT_COMMAND, "report",
                                         "-o", folder_ / file});
    const CommandResult result = RunCommand(arguments);
    EXPECT_EQ(result.status, 0) << result.output;
    return ReadFile(folder_ / file);
  }

  // Its kernel, range, stream, GPU and source file all have the hostile name.
  [[nodiscard]] std::string HostileTrace() const {
    Program p;
    p.model = kHostile;
    const Index stream = p.AddStream(kHostile);
    p.PushRange(kHostile)
        .Launch(kHostile, stream)
        .Sync(stream)
        .Under({{"/src/<i>`\n.cu", 3, kHostile, "app", 0}})
        .PopRange();
    p.Run().Save(folder_ / "<b>.json");
    return folder_ / "<b>.json";
  }

  WithoutSettings without_settings_;
  TemporaryFolder folder_;
};
