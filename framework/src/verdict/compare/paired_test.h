// What a comparison of two builds says of one test.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "verdict/compare/paired_record.h"

namespace gpuexpect::detail {

// In the order of a report.
enum class TestVerdict : std::uint8_t {
  kRegressed,
  kImproved,
  kCannotJudge,
  kUndecided,
  kChanged,  // In structure, resources or memory, and in time only by doing less work.
  kMissing,  // Only one side has the test.
  kUnchanged,
};

constexpr auto WordsFor(TestVerdict /*verdict*/) {
  return std::array{"regressed", "improved", "cannot judge", "undecided",
                    "changed",   "missing",  "unchanged"};
}

struct TestChange {
  std::string program;
  std::string name;
  TestVerdict verdict = TestVerdict::kUndecided;
  std::size_t pairs = 0;
  std::vector<RecordChange> records;
  std::string cause;  // Of "cannot judge" and "missing".
  std::vector<std::string> notes;
};

struct BuildChange {
  BothSides<std::string> builds;  // As the user named them.
  PairRules rules;
  std::vector<TestChange> tests;       // By verdict.
  std::size_t without_record = 0;      // Tests that are left out for that reason.
  std::vector<std::string> same_code;  // The programs whose two sides are.
};

// What one process made of one test.
struct TestRun {
  std::vector<std::shared_ptr<const Trace>> recordings;
  std::optional<std::string> failure;  // Its first, if the test failed.
};

class PairedTest {
 public:
  explicit PairedTest(const PairRules& rules) : rules_(rules) {}

  // Throws Error and CannotJudge.
  void Add(const BothSides<TestRun>& runs);

  // Both need a pair. The result has no names.
  [[nodiscard]] bool NeedsMorePairs() const;
  [[nodiscard]] TestChange Judge() const;

 private:
  struct Failures {
    std::size_t count = 0;
    std::string last;
  };

  [[nodiscard]] bool OnlyNewFails() const {
    return failures_.after.count == pairs_ && failures_.before.count == 0;
  }

  PairRules rules_;
  std::size_t pairs_ = 0;
  std::vector<PairedRecord> records_;
  BothSides<Failures> failures_;
};

}  // namespace gpuexpect::detail
