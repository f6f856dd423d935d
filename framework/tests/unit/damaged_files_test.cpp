// Files as people save them, files that are damaged, and files that are too much.
#include <zlib.h>

#include <nlohmann/json.hpp>

#include "fuzz/mutate.h"
#include "fuzz/read_anything.h"
#include "support/approved.h"
#include "support/baselines.h"

namespace {

namespace fs = std::filesystem;

constexpr const char* kFormats = SOURCE_FOLDER "/framework/tests/formats";
constexpr const char* kFuzz = SOURCE_FOLDER "/framework/tests/fuzz";

std::string Replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

void WriteGzip(const std::string& path, const std::string& start, const std::string& piece = "",
               int repeats = 0) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzputs(file, start.c_str());
  for (int at = 0; at < repeats; ++at) gzputs(file, piece.c_str());
  gzclose(file);
}

struct Kind {
  const char* name;
  std::string sample;
  const char* number;  // A key of the sample that takes one.
};

void PrintTo(const Kind& kind, std::ostream* out) { *out << kind.name; }

class SavedFiles : public testing::TestWithParam<Kind> {
 protected:
  [[nodiscard]] static bool IsBaseline() { return GetParam().name == std::string("baseline"); }

  // The output, after "exit N: ".
  [[nodiscard]] std::string Use(bool update = false) const {
    std::vector<std::string> arguments{"summary", file_, "--json"};
    if (IsBaseline())
      arguments = {"check", kFormats + std::string("/trace_v3.json"), "--baseline", file_};
    if (IsBaseline() && update) arguments.emplace_back("--update");
    const CommandResult result = Gpuexpect(arguments);
    return "exit " + std::to_string(result.status) + ": " + result.output;
  }

  [[nodiscard]] std::string UseAs(const std::string& text) const {
    WriteFile(file_, text);
    return Use();
  }

  [[nodiscard]] std::string Refusal(const std::string& text) const {
    WriteFile(file_, text);
    std::string output = Use(/*update=*/true);
    EXPECT_THAT(output, Says("exit 2", file_));
    EXPECT_LT(output.size(), 1000U);
    EXPECT_TRUE(ReadFile(file_) == text);
    return output;
  }

  WithoutSettings without_settings_;
  TemporaryFolder folder_;
  std::string file_ = folder_ / "file.json";
  std::string clean_ = ReadFile(GetParam().sample);
};

TEST_P(SavedFiles, ReadTheSameHoweverTheyWereSaved) {
  const std::string expected = UseAs(clean_);
  ASSERT_THAT(expected, Says("exit 0"));
  std::string crlf;
  for (const char letter : clean_) crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(UseAs(crlf), expected);
  EXPECT_EQ(UseAs("\xEF\xBB\xBF" + crlf), expected);
  EXPECT_EQ(UseAs(nlohmann::json::parse(clean_).dump(1, '\t')), expected);  // Sorts the keys.
  WriteGzip(file_, clean_);
  EXPECT_EQ(Use(), expected);
}

TEST_P(SavedFiles, DamageIsNamedWithItsPlaceAndLeftAsItIs) {
  EXPECT_THAT(Refusal(clean_.substr(0, clean_.size() / 2)), Says("at line ", ", column "));
  EXPECT_THAT(Refusal(""), Says("unexpected end of input"));
  std::string conflicted = clean_;
  const std::size_t middle = clean_.find('\n', clean_.size() / 2) + 1;
  const auto line = 1 + std::count(clean_.data(), clean_.data() + middle, '\n');
  EXPECT_THAT(Refusal(conflicted.insert(middle, "<<<<<<< HEAD\n")),
              Says("unresolved merge conflict at line " + std::to_string(line)));
  const std::string key = std::string("\"") + GetParam().number + "\":";
  const std::size_t value = clean_.rfind(key) + key.size();
  std::string mistyped = clean_;
  mistyped.replace(value, clean_.find(',', value) - value, "\"" + std::string(5000, 'x') + "\"");
  EXPECT_THAT(Refusal(mistyped), Says(std::string("/") + GetParam().number + " should be a"));
}

TEST_P(SavedFiles, WhatIsPastALimitIsRefused) {
  const std::string start = clean_.substr(0, clean_.find(",\n", clean_.size() / 2)) + ",";
  EXPECT_THAT(Refusal("{\"a\":" + std::string(1'000'000, '[')),
              Says("nested deeper than the limit of 64"));
  WriteGzip(file_, start, std::string(1U << 20U, ' '), 20);
  EXPECT_THAT(Use(), Says("exit 2", file_, "more than 200 times its size"));
  WriteFile(file_, start);
  fs::resize_file(file_, std::uintmax_t{65} << 30U);
  EXPECT_THAT(Use(), Says("exit 2", file_, "larger than the limit of"));
}

TEST_P(SavedFiles, SurviveAnyOneValueBeingChanged) {
  int read = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    WriteFile(file_, WithOneValueChanged(clean_, seed));
    read += ReadAnything(file_) ? 1 : 0;
  }
  EXPECT_GT(read, 5);
}

INSTANTIATE_TEST_SUITE_P(
    Each, SavedFiles,
    testing::Values(Kind{"trace", kFormats + std::string("/trace_v3.json"), "start"},
                    Kind{"baseline", kFormats + std::string("/baseline_v3.json"), "centre"},
                    Kind{"pytorch", kFuzz + std::string("/seeds/pytorch.json"), "ts"}),
    testing::PrintToStringParamName());

TEST(AuditFilesAndSteps, SurviveAnyOneValueBeingChanged) {
  const TemporaryFolder folder;
  const std::string file = folder / "file.json";
  for (const char* sample :
       {"/known_findings_v1.json", "/known_findings_v2.json", "/known_races_v1.json",
        "/audit_v2/shelf.audit", "/audit_v1/histogram.audit", "/trace_v4_steps.json",
        "/code_v1.json"}) {
    const std::string clean = ReadFile(kFormats + std::string(sample));
    int read = 0;
    for (unsigned seed = 0; seed < 20; ++seed) {
      WriteFile(file, WithOneValueChanged(clean, seed));
      read += ReadAnything(file) ? 1 : 0;
    }
    EXPECT_GT(read, 0) << sample;
  }
}

class Baseline : public BaselineTest {
 protected:
  std::string text_ = ReadFile(kFormats + std::string("/baseline_v3.json"));
  ge::Recording run_ = ge::Recording::Load(kFormats + std::string("/trace_v3.json"));
};

TEST_F(Baseline, KeyThatAMergeLeftTwiceIsRefused) {
  fs::create_directories(baselines_);
  WriteFile(file_, Replaced(text_, "\"registers\": ", "\"registers\": 1, \"registers\": "));
  ExpectApproved(Check(run_).message);
}

TEST_F(Baseline, ReadOnlyFolderIsNamedAndKeepsItsFile) {
  const std::string outdated = Replaced(text_, "\"registers\": ", "\"registers\": 1");
  const std::string file = folder_ / "baseline.json";
  WriteFile(file, outdated);
  fs::permissions(folder_.path(), fs::perms::owner_write, fs::perm_options::remove);
  std::vector<std::string> command{
      GPUEXPECT_COMMAND, "check", kFormats + std::string("/trace_v3.json"),
      "--baseline",      file,    "--update"};
  if (geteuid() == 0)
    command.insert(command.begin(),
                   {"setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"});
  const CommandResult result = RunCommand(command);
  fs::permissions(folder_.path(), fs::perms::owner_write, fs::perm_options::add);
  EXPECT_EQ(result.status, 2);
  ExpectApproved(result.output);
  EXPECT_EQ(ReadFile(file), outdated);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 1);
}

// A file's name says whether it is to be read or refused.
TEST(Fuzzing, WhatItFoundStaysMended) {
  for (const fs::directory_entry& entry : fs::directory_iterator(kFuzz + std::string("/found"))) {
    EXPECT_EQ(ReadAnything(entry.path()), entry.path().filename().string().rfind("read_", 0) == 0)
        << entry.path();
  }
}

}  // namespace
