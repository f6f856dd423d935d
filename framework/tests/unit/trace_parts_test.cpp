// The file that grows while a program is recorded.
#include "formats/trace_parts.h"

#include <sstream>

#include "formats/import/load_trace.h"
#include "formats/trace_file.h"
#include "fuzz/mutate.h"
#include "fuzz/read_anything.h"
#include "support/approved.h"
#include "support/baselines.h"
#include "support/program.h"
#include "trace/evidence.h"

namespace {

using namespace ge::detail;
using Lines = std::vector<std::string>;

constexpr const char* kFrozen = SOURCE_FOLDER "/framework/tests/formats/trace_v4_parts.json";
constexpr const char* kWhyIncomplete = "the trace is incomplete: the program is still running";

// The program as it stood at `now`, without what it had done by `before`.
void AppendPart(const Trace& program, Nanos before, Nanos now, PartWriter& writer) {
  const Pass& whole = program.passes.front();
  const auto is_new = [&](Nanos time) { return time > before && time <= now; };
  std::set<Index> calls;
  for (Index call = 0; call < SizeOf(whole.calls); ++call) {
    if (is_new(whole.calls[call].start)) calls.insert(call);
  }
  Trace trace{program.device, program.cold, {Pass()}};
  Pass& part = trace.passes.front();
  for (const Op& op : whole.ops) {
    if (is_new(op.end)) calls.insert(part.ops.emplace_back(op).call);
  }
  for (const MemoryChange& change : whole.memory) {
    if (is_new(whole.calls[change.call].end)) calls.insert(part.memory.emplace_back(change).call);
  }
  PartPlace place;
  place.calls.assign(calls.begin(), calls.end());
  CopyCalls(whole, part, place);
  for (Op& op : part.ops) {
    op.call = PositionAmong(place.calls, op.call);
    op.stream = part.calls[op.call].stream;
  }
  for (MemoryChange& change : part.memory) change.call = PositionAmong(place.calls, change.call);
  for (const Range& range : whole.ranges) {
    if (is_new(range.end)) part.ranges.push_back(range);
  }
  for (Range range : whole.ranges) {
    if (range.start > now || range.end <= now) continue;
    range.end = now;
    range.left_open = true;
    part.ranges.push_back(range);
    ++place.open_ranges;
  }
  part.kind = PassKind::kProgram;
  part.collected = whole.collected;
  part.gaps = whole.gaps;
  AddGap(part, Evidence::kEnd, kWhyIncomplete);
  part.threads = whole.threads;
  for (Index thread = 0; thread < SizeOf(whole.threads); ++thread)
    place.threads.push_back(100 + thread);
  writer.Append(trace, place);
}

class TraceParts : public ProgramTest {
 protected:
  TraceParts() {
    std::istringstream text(ReadFile(kFrozen));
    for (std::string line; std::getline(text, line);) frozen_.push_back(line + '\n');
  }

  [[nodiscard]] std::string TextOf(const Trace& trace) const {
    SaveTrace(trace, folder_ / "whole.json");
    return ReadFile(folder_ / "whole.json");
  }
  // The same trace in one piece, or the error.
  [[nodiscard]] std::string Joined(const Lines& lines) const {
    std::string text;
    for (const std::string& line : lines) text += line;
    WriteFile(file_, text);
    try {
      return TextOf(LoadTrace(file_));
    } catch (const ge::Error& error) {
      return error.what();
    }
  }

  // Saves it in parts of as many calls each, and returns what joining them should give.
  [[nodiscard]] std::string SaveInParts(Trace program, std::size_t parts) const {
    Pass& whole = program.passes.front();
    PartWriter writer(file_);
    Nanos before = -1;
    for (std::size_t part = 1; part <= parts; ++part) {
      const Nanos now =
          part == parts ? kLatestTime : whole.calls[part * whole.calls.size() / parts].start;
      AppendPart(program, std::exchange(before, now), now, writer);
    }
    whole.calibrations.clear();
    AddGap(whole, Evidence::kEnd, kWhyIncomplete);
    return TextOf(program);
  }

  const TemporaryFolder folder_;
  const std::string file_ = folder_ / "run.json";
  Lines frozen_;
};

TEST_F(TraceParts, RealProgramComesBackWholeAndVersion4Opens) {
  const Trace program = LoadTrace(SOURCE_FOLDER "/framework/tests/formats/trace_v4_steps.json");
  for (const std::size_t parts : {1U, 3U, 50U}) {
    const std::string expected = SaveInParts(program, parts);
    EXPECT_TRUE(TextOf(LoadTrace(file_)) == expected) << parts;
    EXPECT_TRUE(TextOf(LoadTrace(kFrozen)) == expected);
  }
}

TEST_F(TraceParts, GraphThatSeveralPartsLaunchIsOneGraph) {
  const Index first = p_.AddGraph({NodeAfter({})});
  const Index second = p_.AddGraph({NodeAfter({}), NodeAfter({0})});
  p_.LaunchGraph(first, a_, {"x"});
  for (int round = 0; round < 4; ++round) p_.LaunchGraph(second, b_, {"y", "z"});
  p_.Launch("k", c_).pass.kind = PassKind::kProgram;
  p_.pass.threads.resize(1);
  const std::string expected = SaveInParts({{"Model A"}, true, {p_.pass}}, 3);
  EXPECT_EQ(TextOf(LoadTrace(file_)), expected);
}

TEST_F(TraceParts, LastPartMayBeCutAnywhere) {
  const std::string without_it = Joined({frozen_.at(0), frozen_.at(1)});
  ASSERT_THAT(without_it, Says("\"left_open\":true", kWhyIncomplete));
  const std::string& last = frozen_.at(2);
  for (std::size_t size = 1; size < last.size() - 1; size += 1 + (size / 3))
    ASSERT_TRUE(Joined({frozen_[0], frozen_[1], last.substr(0, size)}) == without_it) << size;
}

TEST_F(TraceParts, ReadTheSameHoweverTheyWereSaved) {
  Lines indented;
  Lines from_windows{"\xEF\xBB\xBF"};
  for (const std::string& line : frozen_) {
    indented.push_back(nlohmann::json::parse(line).dump(1) + "\n\n");  // Sorts the keys.
    from_windows.push_back(line.substr(0, line.size() - 1) + "\r\n");
  }
  const std::string expected = Joined(frozen_);
  EXPECT_TRUE(Joined(indented) == expected);
  EXPECT_TRUE(Joined(from_windows) == expected);
}

TEST_F(TraceParts, DamageBeforeTheEndIsNamedWithItsPart) {
  const auto second_with = [&](const std::string& from, const std::string& to) {
    Lines lines = frozen_;
    lines[1].replace(lines[1].find(from), from.size(), to);
    return Joined(lines);
  };
  EXPECT_THAT(Joined({frozen_[0], frozen_[1].substr(0, 99) + '\n', frozen_[2]}),
              Says("run.json, part 2: not valid"));
  ExpectNextApproved(Joined({frozen_[0], frozen_[2]}));
  ExpectNextApproved(second_with("\"calls\":[", "\"calls\":[0,"));
  ExpectNextApproved(second_with("\"open_ranges\":", "\"open_ranges\":9"));
  ExpectNextApproved(second_with("\"program\"", "\"held\""));
  ExpectNextApproved(second_with(" part\"", "\""));
  ExpectNextApproved(Joined({Joined(frozen_), frozen_[0]}));
}

TEST_F(TraceParts, NoCheckPassesOnThemWhateverTheySay) {
  const std::string gap = std::string(R"({"kind":"end","reason":")") + kWhyIncomplete + "\"}";
  Lines lines = frozen_;
  for (std::string& line : lines)
    line.replace(line.find(gap), gap.size(), R"({"kind":"paging","reason":""})");
  ASSERT_THAT(Joined(lines), Says("it was saved while the program ran"));
  EXPECT_EQ(Gpuexpect({"check", file_, "--max", "kernels", "9999"}).status, 2);
}

TEST_F(TraceParts, SurviveAnyOneValueBeingChanged) {
  p_.PushRange("step").Allocate(0, 64).LaunchGraph(p_.AddGraph({NodeAfter({})}), a_, {"x"});
  p_.Launch("k", b_).Download(c_).Sync(c_).PopRange().pass.threads.resize(1);
  (void)SaveInParts({{"Model A"}, true, {p_.pass}}, 2);
  const std::string clean = ReadFile(file_);
  const std::size_t cut = clean.find('\n') + 1;
  int read = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    Lines lines{clean.substr(0, cut), clean.substr(cut)};
    lines[seed % 2] = WithOneValueChanged(lines[seed % 2], seed);
    WriteFile(file_, lines[0] + lines[1]);
    read += ReadAnything(file_) ? 1 : 0;
  }
  EXPECT_GT(read, 30);
}

TEST_F(TraceParts, RemovedFileDoesNotComeBackWithoutItsBeginning) {
  p_.Launch("k", a_).pass.threads.resize(1);
  const Trace program{{"Model A"}, true, {p_.pass}};
  PartWriter writer(file_);
  AppendPart(program, -1, 0, writer);
  std::filesystem::remove(file_);
  ExpectApproved(MessageOf<ge::Error>([&] { AppendPart(program, 0, kLatestTime, writer); }));
  EXPECT_FALSE(std::filesystem::exists(file_));
}

}  // namespace
