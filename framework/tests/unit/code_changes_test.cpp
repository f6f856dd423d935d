// The rules of `gpuexpect code`, its file and its reports, on figures that are written out here.
#include "code/code_file.h"
#include "code/extraction.h"
#include "code/instructions.h"
#include "report/code_report.h"
#include "support/approved.h"

namespace gpuexpect::detail {
namespace {

class CodeChangesTest : public testing::Test {
 protected:
  // The members of "kernels" in a baseline.
  [[nodiscard]] CompiledCode CodeWith(const std::string& kernels,
                                      const std::string& compiler = "13.0.88") const {
    WriteFile(file_, R"({"format": "gpuexpect code", "version": 1, "compilers": {"sm_90": [")" +
                         compiler + R"("]}, "kernels": {)" + kernels + "}}");
    return LoadCodeBaseline(file_);
  }

  [[nodiscard]] CodeFigures Figures(const std::string& text) const {
    return CodeWith(R"("k": ["sm_90: )" + text + "\"]").kernels.front().figures;
  }

  [[nodiscard]] std::string LossesFrom(const std::string& before, const std::string& now) const {
    std::string words;
    for (const CodeLoss& loss : LossesBetween(Figures(before), Figures(now), 90))
      words += (words.empty() ? "" : " ") + std::string(Word(loss.figure));
    return words;
  }

  // "before > now" for each pair that has both sides.
  [[nodiscard]] std::set<std::string> PairsOf(const std::string& before,
                                              const std::string& now) const {
    const CompiledCode old_code = CodeWith(before);
    const CompiledCode new_code = CodeWith(now);
    std::set<std::string> pairs;
    for (const auto& [was, is] : PairKernels(old_code, new_code)) {
      if (was != nullptr && is != nullptr)
        pairs.insert(was->name + was->parameters + " > " + is->name + is->parameters);
    }
    return pairs;
  }

  const TemporaryFolder folder_;
  const std::string file_ = folder_ / "code.json";
};

TEST_F(CodeChangesTest, SlowerKernelCanHaveLostAPathOfAnyWidth) {
  const CodeFigures before = Figures("loads_1=8 loads_4=2");
  const CodeLoss loss = LostWidestPath(before, Figures("loads_1=4")).value_or(CodeLoss());
  EXPECT_EQ(loss.figure, Widened(CodeFigure::kLoads1, 2));
  EXPECT_EQ(loss.shown_by, CodeFigure::kLoads1);
  EXPECT_FALSE(LostWidestPath(before, Figures("loads_1=4 loads_4=1"))) << "less unrolling";
  EXPECT_FALSE(LostWidestPath(before, Figures("loads_1=8 loads_2=2"))) << "a smaller type";
}

TEST_F(CodeChangesTest, LossNamesAWidthThatIsLeft) {
  const std::vector<CodeLoss> losses =
      LossesBetween(Figures("loads_16=4 loads_4=16"), Figures("loads_4=8"), 90);
  EXPECT_EQ(losses.at(0).shown_by, Widened(CodeFigure::kLoads1, 2));
}

TEST_F(CodeChangesTest, WideAccessesAreLostOnlyIfNarrowOnesTakeTheirPlace) {
  EXPECT_EQ(LossesFrom("loads_16=1", "loads_2=8"), "loads_16");
  EXPECT_EQ(LossesFrom("loads_16=1", "loads_4=3"), "loads_16") << "one lane is not needed";
  EXPECT_EQ(LossesFrom("stores_16=4 stores_4=1", "stores_16=2 stores_8=4 stores_4=1"), "stores_16");
  EXPECT_EQ(LossesFrom("loads_16=4 loads_4=1", "loads_4=4"), "loads_16")
      << "only the tail's loop is left";
  EXPECT_EQ(LossesFrom("loads_16=4 loads_4=1", "loads_16=2 loads_4=2"), "") << "less unrolling";
  EXPECT_EQ(LossesFrom("loads_8=2", "loads_4=2"), "") << "a smaller index";
  EXPECT_EQ(LossesFrom("loads_16=2", "loads_8=2"), "") << "vectors of half";
  EXPECT_EQ(LossesFrom("loads_8=4 loads_4=1", "loads_16=2 loads_4=9"), "") << "they became wider";
  EXPECT_EQ(LossesFrom("loads_16=4 loads_4=4", "loads_4=4"), "loads_16") << "only the fallback";
  EXPECT_EQ(LossesFrom("loads_16=1 loads_4=1 stores_16=1 stores_4=1", "loads_4=1 stores_4=1"),
            "loads_16 stores_16");
  EXPECT_EQ(LossesFrom("loads_16=1 loads_4=3", "loads_4=3"), "") << "an operand went";
  EXPECT_EQ(LossesFrom("loads_16=4 loads_4=4", "loads_8=4 loads_2=4"), "") << "a smaller type";
  EXPECT_EQ(LossesFrom("loads_16=4 loads_4=4", "loads_4=4 tma=1"), "");
  EXPECT_EQ(LossesFrom("loads_4=1 stores_4=1", "loads_2=2 stores_2=1"), "") << "half, and a bias";
  EXPECT_EQ(LossesFrom("loads_4=1 read_only_loads=1", "loads_16=1 plain_loads=1"), "");
  EXPECT_EQ(LossesFrom("loads_16=3 math_routine=1", "loads_4=2 sine_or_cosine=1"), "") << "sinf";
  EXPECT_EQ(LossesFrom("read_only_loads=4", "plain_loads=4"), "read_only_loads");
  EXPECT_EQ(LossesFrom("read_only_loads=8", "read_only_loads=2 plain_loads=1"), "");
}

TEST_F(CodeChangesTest, OccupancyIsLostOnlyAtAStepThatLimitsTheKernel) {
  EXPECT_EQ(LossesFrom("registers=32", "registers=33"), "registers");
  EXPECT_EQ(LossesFrom("registers=33", "registers=40"), "");
  EXPECT_EQ(LossesFrom("registers=32 shared_bytes=48000", "registers=64 shared_bytes=48000"), "");
  EXPECT_EQ(LossesFrom("registers=32 shared_bytes=1000", "registers=32 shared_bytes=48000"),
            "shared_bytes");
  EXPECT_EQ(LossesFrom("registers=72 block_threads=256", "registers=80 block_threads=256"), "");
  EXPECT_EQ(LossesFrom("registers=20 block_threads=256", "registers=24 block_threads=32"), "")
      << "other blocks";
}

TEST_F(CodeChangesTest, UnitsAndRoutinesCountAsPresentOrAbsent) {
  EXPECT_EQ(LossesFrom("tensor_core=64 double_precision=1", "tensor_core=8 double_precision=90"),
            "");
  EXPECT_EQ(LossesFrom("double_division=1 math_routine=1", "float_division=1 sine_or_cosine=1"),
            "");
  EXPECT_EQ(LossesFrom("float_division=1", "double_division=1"), "double_division");
  EXPECT_EQ(LossesFrom("async_copies=8", "tma=1"), "");
  EXPECT_EQ(LossesFrom("tma=1", "async_copies=8"), "tma");
  EXPECT_EQ(
      LossesFrom("float_division=1 stack_bytes=8", "float_division=1 division_64=1 stack_bytes=16"),
      "division_64 stack_bytes");
}

TEST_F(CodeChangesTest, KernelIsPairedWithTheLikeliest) {
  using Pairs = std::set<std::string>;
  EXPECT_EQ(
      PairsOf(
          R"("k<double>": ["sm_90: double_precision=1"], "k<float>": ["sm_90: instructions=9"])",
          R"("k<double, false>": ["sm_90: double_precision=2"], "k<float, false>": ["sm_90: instructions=99"],
                       "k<float, true>": ["sm_90: instructions=10 stack_bytes=8"])"),
      (Pairs{"k<double> > k<double, false>", "k<float> > k<float, false>"}));
  EXPECT_EQ(
      PairsOf(
          R"("each<f::{lambda()#1}>": ["sm_90: loads_4=1"])",
          R"("each<f::{lambda()#1}>": ["sm_90: stack_bytes=8"], "each<f::{lambda()#2}>": ["sm_90: loads_4=1"])"),
      Pairs{"each<f::{lambda()#1}> > each<f::{lambda()#2}>"});
  EXPECT_EQ(PairsOf(R"("k<float>": ["sm_90: loads_4=1"])",
                    R"("k<float>": ["sm_90: stack_bytes=8"], "k<int>": ["sm_90: loads_4=1"])"),
            Pairs{"k<float> > k<float>"});
  EXPECT_EQ(
      PairsOf(
          R"("k": ["sm_90: loads_4=1"], "gone": ["sm_90: loads_8=1"])",
          R"json("k with (double*)": ["sm_90: double_precision=1"], "k with (float*)": ["sm_90: loads_4=2"],
                       "came": ["sm_90: stack_bytes=8"])json"),
      Pairs{"k > k(float*)"});
  EXPECT_EQ(PairsOf(R"("k<float>": ["sm_90: loads_4=1"])",
                    R"("k<float, true>": ["sm_90: stack_bytes=8"], "other": ["sm_90: loads_4=1"])"),
            Pairs{"k<float> > k<float, true>"});
}

TEST_F(CodeChangesTest, LossInOneCopyOfAKernelIsFoundAndAnotherCopyIsNoChange) {
  const CompiledCode two = CodeWith(R"("k": ["sm_90a sm_90a: tensor_core=1"])");
  EXPECT_EQ(
      CodeChangesBetween(two, CodeWith(R"("k": ["sm_90a: tensor_core=1", "sm_90: loads_4=1"])"))
          .losses.size(),
      1U);
  const CodeChanges three =
      CodeChangesBetween(two, CodeWith(R"("k": ["sm_90a sm_90a sm_90a: tensor_core=1"])"));
  EXPECT_EQ(three.losses.size() + three.others.size(), 0U);
}

TEST_F(CodeChangesTest, ReportsFoldInstancesAndArchitectures) {
  const CompiledCode before = CodeWith(R"(
      "convert<float>": ["sm_80 sm_90 sm_100: registers=32 loads_16=1"], "convert<int>": ["sm_90: registers=32 loads_16=2"],
      "tidy": ["sm_90: stores_4=1"], "old_name": ["sm_90: atomics=1"], "dropped": ["sm_90: barriers=7"],
      "same": ["sm_90: instructions=100"])",
                                       "12.9");
  const CompiledCode now = CodeWith(R"(
      "convert<float>": ["sm_80 sm_90 sm_100: registers=32 loads_4=4"], "convert<int>": ["sm_90: registers=41 loads_4=8"],
      "tidy": ["sm_90: stores_4=17"], "new_name": ["sm_90: atomics=1"], "same": ["sm_90: instructions=103"],
      "```<b>\n": ["sm_90 sm_120: stack_bytes=40 double_precision=2"])");
  CodeReport report{CodeChangesBetween(before, now), "old/libconvert.so", "To accept it, do so."};
  report.changes.losses.front().line = {"src/convert.cu", 41};
  ExpectApproved(CodeText(report), "text");
  ExpectApproved(CodeMarkdown(report), "markdown");
  ExpectApproved(CodeJson(report), "json");

  const ScopedVariable actions("GITHUB_ACTIONS", "true");
  const ScopedVariable workspace("GITHUB_WORKSPACE", nullptr);
  const ScopedVariable summary("GITHUB_STEP_SUMMARY", nullptr);
  testing::internal::CaptureStdout();
  NoteCodeOnGithub(report);
  ExpectApproved(testing::internal::GetCapturedStdout(), "annotations");
}

TEST_F(CodeChangesTest, FrozenSampleIsReadWholeAndAWrongLineIsNamed) {
  const std::string sample = SOURCE_FOLDER "/framework/tests/formats/code_v1.json";
  SaveCodeBaseline(LoadCodeBaseline(sample), file_);
  EXPECT_EQ(ReadFile(file_), ReadFile(sample));
  for (const char* line :
       {"registers=3", "sm_90 hopper: registers=3", "sm_90: register=3", "sm_90: registers=-3",
        "sm_90: registers=99999999999", "sm_90: registers"}) {
    try {
      static_cast<void>(CodeWith(std::string(R"("k": [")") + line + "\"]"));
      ADD_FAILURE() << line;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), Says(file_, "kernels")) << line;
    }
  }
}

TEST(CodeListing, LineIsTheUsersInnermostWithTheInstructionsThatCame) {
  const std::string listing = R"(
.text.k:
	//## File "/src/k.cu", line 3
        /*0000*/                   DADD R0, R0, R2 ;
	//## File "/opt/cuda/bin/../include/cuda_fp16.hpp", line 90 inlined at "/src/math.h", line 7
	//## File "/src/math.h", line 7 inlined at "/src/k.cu", line 5
	//## File "/src/k.cu", line 5
        /*0010*/               @P0 DMUL R0, R0, R2 ;
        /*0020*/                   DFMA R0, R0, R2, R4 ;
	//## File "/src/k.cu", line 6
        /*0030*/                   CALL.REL.NOINC `($__internal_0_$__cuda_sm20_div_rn_f64_full) ;
$__internal_0_$__cuda_sm20_div_rn_f64_full:
        /*0040*/                   DFMA R0, R0, R2, R4 ;
        /*0050*/                   DFMA R0, R0, R2, R4 ;
        /*0060*/                   DFMA R0, R0, R2, R4 ;
)";
  const auto line_of = [&](CodeFigure figure, std::uint32_t earlier = 0) {
    const CodeOrigin kernel{"", {}, "k"};
    const SourceLine line = LineInListing(listing, {&kernel, figure, earlier});
    return line.file + ":" + std::to_string(line.line);
  };
  EXPECT_EQ(line_of(CodeFigure::kDoublePrecision), "/src/math.h:7");
  EXPECT_EQ(line_of(CodeFigure::kDoublePrecision, 2), "/src/k.cu:3") << "it has gained only one";
  EXPECT_EQ(line_of(CodeFigure::kDoubleDivision), "/src/k.cu:6");
  EXPECT_EQ(line_of(CodeFigure::kTensorCore), "/src/k.cu:3");
}

TEST(CodeListing, AsynchronousCopyHasAWidthAndAStreamingLoadIsNotPlain) {
  EXPECT_THAT(FiguresOfOpcode("LDGSTS.E.BYPASS.128"),
              testing::IsSupersetOf({CodeFigure::kAsyncCopies, CodeFigure::kLoads16}));
  EXPECT_THAT(FiguresOfOpcode("LDG.E.EF"),
              testing::ElementsAre(CodeFigure::kInstructions, CodeFigure::kLoads4));
}

TEST(CodeListing, PtxNamesWhatItDefines) {
  EXPECT_THAT(FunctionsInPtx(
                  "\n.extern .func (.param .b32 r) vprintf(\n.visible .func (.param .b32 r) far(\n"
                  ".visible .func plain(\n.entry hidden(\n.visible .entry shown(\n"),
              testing::ElementsAre("far", "plain", "hidden", "shown"));
}

}  // namespace
}  // namespace gpuexpect::detail
