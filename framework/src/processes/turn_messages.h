// What a test program and `gpuexpect compare` say to each other. The two may come from different
// releases, so docs/file-formats.md describes it, and any change needs a new version.
#pragma once

#include <array>
#include <cstdint>

namespace gpuexpect::detail {

inline constexpr const char* kTurnsFormat = "gpuexpect turns";
inline constexpr int kTurnsVersion = 1;

// Its value is "SOCKET CORE COLD_L2 TRACE": three numbers, and the file for each recording.
inline constexpr const char* kTurnsVariable = "GPUEXPECT_TURNS";

// After each of these the program waits for a byte, and leaves the GPU alone until then.
enum class Says : std::uint8_t {
  kHello,
  kTest,      // It is about to run one.
  kTurn,      // It is about to run a few timed passes.
  kTimed,     // It has run the last of those for this recording.
  kRecorded,  // The trace is in the file, unless it gives a reason.
  kEnded,     // The test has.
  kDone,      // Only the program's exit is left.
};

constexpr auto WordsFor(Says /*says*/) {
  return std::array{"hello", "test", "turn", "timed", "recorded", "ended", "done"};
}

enum class TestEnding : std::uint8_t { kPassed, kFailed, kSkipped };

constexpr auto WordsFor(TestEnding /*ending*/) { return std::array{"passed", "failed", "skipped"}; }

}  // namespace gpuexpect::detail
