#include "code/cubin.h"

#include <random>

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

}  // namespace
