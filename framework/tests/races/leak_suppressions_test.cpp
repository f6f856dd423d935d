#include "processes/leak_suppressions.h"

#include "support/baselines.h"

namespace {

using gpuexpect::detail::ExcusingSanitizersLeak;

TEST(LeakSuppressions, KeepTheUsersOptionsAndSuppressions) {
  const TemporaryFolder folder;
  const std::string ours = folder / "leaks.txt";
  EXPECT_EQ(ExcusingSanitizersLeak("", folder.path()),
            "print_suppressions=0::suppressions=\"" + ours + "\"");
  EXPECT_EQ(ReadFile(ours), "leak:libsanitizer-public.so\n");

  const std::string users = folder / "the user's.txt";
  WriteFile(users, "leak:theirs");
  const std::string options =
      "suppressions=old,suppressions=\"" + users + "\" print_suppressions=0";
  EXPECT_EQ(ExcusingSanitizersLeak(options, folder.path()),
            "print_suppressions=1:" + options + ":suppressions=\"" + ours + "\"");
  EXPECT_EQ(ReadFile(ours), "leak:libsanitizer-public.so\nleak:theirs");

  EXPECT_EQ(ExcusingSanitizersLeak("suppressions=absent", folder.path()), "suppressions=absent");
}

}  // namespace
