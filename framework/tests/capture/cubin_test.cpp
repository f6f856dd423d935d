#include "code/cubin.h"

#include <numeric>
#include <random>
#include <set>

#include "capture/state/device_code.h"
#include "support/expectations.h"

namespace {

using testing::AllOf;
using testing::Not;

TEST(Cubin, GivesCompilerLinesAndSubroutinesAndSurvivesDamage) {
  const std::string file = ReadFile(SKETCH_CUBIN);
  const ge::detail::Cubin cubin = ge::detail::ReadCubin(file);
  EXPECT_THAT(NVCC_VERSION, testing::StartsWith(cubin.compiler));
  EXPECT_GE(cubin.compiler.size(), 4U);
  EXPECT_TRUE(cubin.has_lines);
  EXPECT_EQ(cubin.functions.size(), 4U);
  for (const ge::detail::MachineCode& code : cubin.code)
    EXPECT_THAT(code.registers, AllOf(testing::Ge(4U), testing::Le(255U))) << code.function;
  ASSERT_EQ(cubin.subroutines.size(), 2U);
  EXPECT_THAT(std::string(cubin.subroutines[0].kernel), Says("bucket"));
  EXPECT_THAT(std::string(cubin.subroutines[0].name), AllOf(Says("BucketOf"), Not(Says("$"))));

  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 300; ++round) {
    std::string damaged = file.substr(0, round % 2 == 0 ? file.size() : random() % file.size() + 1);
    for (int byte = 0; byte < 300; ++byte)
      damaged[random() % damaged.size()] = static_cast<char>(random());
    for (const std::string_view name : ge::detail::ReadCubin(damaged).functions)
      ASSERT_LE(name.data() + name.size(), damaged.data() + damaged.size());
  }
}

TEST(Cubin, FingerprintFollowsAKernelsCodeAndNotItsName) {
  const std::string file = ReadFile(SKETCH_CUBIN);
  const ge::detail::Cubin cubin = ge::detail::ReadCubin(file);
  const auto fingerprint = [](std::string_view symbol) {
    return ge::detail::FindKernelCode(symbol, nullptr).fingerprint.str();
  };
  const std::string old_name(cubin.code.front().function);
  const std::string new_name(old_name.size(), 'k');
  std::string renamed = file;
  for (std::size_t at = 0; (at = renamed.find(old_name, at)) != std::string::npos;)
    renamed.replace(at, old_name.size(), new_name);
  ge::detail::AddModule(file, /*for_sampling=*/false);
  ge::detail::AddModule(renamed, /*for_sampling=*/false);
  std::set<std::string> all;
  for (const ge::detail::MachineCode& code : cubin.code) all.insert(fingerprint(code.function));
  EXPECT_THAT(all, AllOf(testing::SizeIs(cubin.code.size()), testing::Each(testing::SizeIs(16))));
  EXPECT_EQ(fingerprint(new_name), fingerprint(old_name));

  // With two kernels of one name and nothing to tell them apart, it is not known.
  renamed[static_cast<std::size_t>(cubin.code.front().bytes.data() - file.data())] ^= 1;
  ge::detail::AddModule(renamed, /*for_sampling=*/false);
  EXPECT_EQ(fingerprint(new_name), "");
}

TEST(Cubin, HashOfCodeStaysWhatStoredBaselinesHave) {
  std::string bytes(80, '\0');
  std::iota(bytes.begin(), bytes.end(), '\0');
  EXPECT_EQ(ge::detail::HashOfCode(bytes), 0xd517d68b94af7b4bU);
}

}  // namespace
