#include "support/approved.h"
#include "support/program.h"

namespace {

class TraceFile : public ProgramTest {
 protected:
  TraceFile() {
    p_.PushRange("step \"one\"\n<b>", "domain").Launch("void k<int>(int*)", a_);
    p_.pass.ops.back().shape = {{2, 3, 4}, {32, 1, 1}};
    p_.pass.ops.back().resources = {40, 128, 256, 16};
    p_.PopRange().Record(0, a_).Wait(b_, 0).Download(b_).Stalls().Run(2).Save(file_);
  }

  [[nodiscard]] std::string ErrorWith(const std::string& from, const std::string& to) const {
    std::string text = ReadFile(file_);
    WriteFile(folder_ / "changed.json", text.replace(text.find(from), from.size(), to));
    return MessageOf<ge::Error>([&] { ge::Recording::Load(folder_ / "changed.json"); });
  }

  TemporaryFolder folder_;
  std::string file_ = folder_ / "new folder/trace.json";
};

TEST_F(TraceFile, KeepsEverything) {
  const ge::Recording loaded = ge::Recording::Load(file_);
  loaded.Save(folder_ / "again.json");
  EXPECT_EQ(ReadFile(folder_ / "again.json"), ReadFile(file_));
  EXPECT_EQ(FailureOf(loaded, ge::IsAsync()), FailureOf(p_.Run(), ge::IsAsync()));
  EXPECT_THAT(loaded,
              ge::HappensBefore(ge::Kernels().In("domain:step \"one\"\n<b>"), ge::Copies()));
  const ge::Operation kernel = loaded.Operations().at(0);
  EXPECT_THAT(kernel.shape.grid, testing::ElementsAre(2, 3, 4));
  EXPECT_EQ(kernel.resources.dynamic_shared_bytes, 256U);
  EXPECT_EQ(kernel.resources.local_bytes_per_thread, 16U);
  EXPECT_EQ(loaded.Span(), p_.Run().Span());
}

TEST_F(TraceFile, KeepsGraphsAndAScope) {
  p_.PushRange("replay").LaunchGraph(p_.AddGraph({NodeAfter({}), NodeAfter({0})}), c_, {"x", "y"});
  p_.PopRange().Run().In("replay").Save(file_);
  const ge::Recording loaded = ge::Recording::Load(file_);
  EXPECT_THAT(loaded, ge::HappensBefore(ge::Kernels("x"), ge::Kernels("y")));
  EXPECT_THAT(loaded, ge::Count(ge::Operations(), 2));
  ExpectNextApproved(ErrorWith("\"after_end\":[0]", "\"after_end\":[1]"));
  ExpectNextApproved(ErrorWith("\"node\":1", "\"node\":2"));
}

TEST_F(TraceFile, LongTablesStoreWhatRepeatsOnceAndLoseNothing) {
  for (Nanos launch = 0; launch < 3000; ++launch) {
    p_.Launch(launch % 3 == 0 ? "x" : "y", a_).Runs(40'000 - (launch % 7), 40'000 + launch);
    p_.Under({}, 1).pass.ops.back().shape.grid[0] = launch == 2000 ? 9 : 1;
  }
  const ge::detail::Trace saved = p_.ToTrace(0);
  Program::AsRecording(saved).Save(file_);
  EXPECT_LT(std::filesystem::file_size(file_), 3000 * 40);
  const ge::Recording recording = ge::Recording::Load(file_);
  const ge::detail::Pass& loaded = ge::detail::RecordingAccess::TraceOf(recording).passes.at(0);
  ASSERT_EQ(loaded.ops.size(), saved.passes[0].ops.size());
  const auto facts = [](const ge::detail::Pass& pass, std::size_t at) {
    const ge::detail::Op& op = pass.ops[at];
    const ge::detail::Call& call = pass.calls.at(op.call);
    return std::tuple(op.name.str(), op.start, op.end, op.shape.grid, call.start, call.end,
                      call.stack->back().line);
  };
  for (std::size_t at = 0; at < loaded.ops.size(); ++at)
    ASSERT_EQ(facts(loaded, at), facts(saved.passes[0], at)) << at;

  const auto error_with_line = [&](const std::string& numbers) {
    return ErrorWith("\n],\n\"ranges\"", ",[" + numbers + "]],\"ranges\"");
  };
  ExpectNextApproved(error_with_line("0,1,1"));
  ExpectNextApproved(error_with_line("9000,1,1,0"));
  ExpectNextApproved(error_with_line("0,1,1,5"));
  ExpectNextApproved(error_with_line("0,-99000000,1,0"));
}

TEST_F(TraceFile, KeepsItsGaps) {
  p_.pass.gaps.push_back({Evidence::kRecords, "CUPTI lost 2"});
  p_.Run().Save(file_);
  ExpectApproved(MessageOf([&] { ge::Recording::Load(file_).Count(ge::Kernels()); }));
}

TEST_F(TraceFile, NameThatIsNotUtf8IsSaved) {
  p_.Launch("k", p_.AddStream("caf\xE9")).Run().Save(file_);
  EXPECT_EQ(ge::Recording::Load(file_).Count(ge::Kernels().On("caf*")), 1U);
}

TEST_F(TraceFile, DamageIsNamedWithItsPlace) {
  ExpectNextApproved(ErrorWith("\"version\":5", "\"version\":1000"));
  ExpectNextApproved(ErrorWith("gpuexpect trace", "gpuexpect baseline"));
  ExpectNextApproved(ErrorWith("\"call\":0", "\"call\":9"));
  ExpectNextApproved(ErrorWith("\"stack\":0", "\"stack\":77"));
  ExpectNextApproved(ErrorWith("\"launch\"", "\"lunch\""));
  ExpectNextApproved(ErrorWith("\"launch\",\"stream\":0", "\"launch\""));
  ExpectNextApproved(ErrorWith("\"start\":0", "\"start\":999999"));
  ExpectNextApproved(ErrorWith("\"start\":0", "\"start\":-1"));
  ExpectNextApproved(ErrorWith("\"action\"", "\"acton\""));
  ExpectNextApproved(ErrorWith("[2,3,4]", "[2,3]"));
}

TEST_F(TraceFile, UnreadableFileIsNamed) {
  const auto error = [](const std::string& path) {
    return MessageOf<ge::Error>([&] { ge::Recording::Load(path); });
  };
  ExpectNextApproved(error(folder_ / "absent.json"));
  ExpectNextApproved(error(folder_ / "new folder"));
  WriteFile(file_, ReadFile(file_).substr(0, 300));
  EXPECT_THAT(error(file_), Says("trace.json: not valid UTF-8 JSON"));
  WriteFile(file_, "[]");
  ExpectNextApproved(error(file_));
}

}  // namespace
