#include "capture/host/call_stacks.h"

#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <random>
#include <set>

#include "capture/twice_compiled.h"
#include "capture/unoptimised.h"
#include "support/program.h"

namespace {
std::shared_ptr<const gpuexpect::detail::Stack> noted_stack;
}  // namespace

void NoteStack() { noted_stack = Symbolize(gpuexpect::detail::CurrentStack()); }

namespace gpuexpect::detail {
namespace {

auto IsIn(const std::string& function, const std::string& file) {
  return testing::AllOf(testing::Field(&SourceLocation::function, Says(function)),
                        testing::Field(&SourceLocation::file, testing::EndsWith(file)));
}

TEST(CallStacks, GiveThisFileAndLine) {
  const int line = __LINE__ + 1;
  const std::shared_ptr<const Stack> stack = Symbolize(CurrentStack());
  ASSERT_FALSE(stack->empty());
  EXPECT_THAT(stack->front().file, testing::EndsWith("call_stacks_test.cpp"));
  EXPECT_EQ(stack->front().line, line);
  EXPECT_THAT(stack->front().function, Says("CallStacks_GiveThisFileAndLine_Test::TestBody"));
  EXPECT_EQ(stack->front().module, "capture_tests");
}

// The callers have frames of one size, so the stack pointer is the same below each.
template <std::uint64_t kCaller>
__attribute__((noinline)) std::uint64_t HashBelow(int depth) {  // NOLINT(misc-no-recursion)
  const volatile std::uint64_t own_code = kCaller;
  return (depth > 0 ? HashBelow<0>(depth - 1) : CurrentStack().Hash()) + (own_code - kCaller);
}

TEST(CallStacks, AreTheSameOnlyForTheSameCallers) {
  std::array<std::set<std::uint64_t>, 3> by_caller;
  std::set<std::uint64_t> all;
  const std::array callers{&HashBelow<1>, &HashBelow<2>, &HashBelow<3>};
  for (volatile std::size_t round = 0; round < 30; round = round + 1) {
    const std::uint64_t hash = callers.at(round % 3)(4);
    by_caller.at(round % 3).insert(hash);
    all.insert(hash);
  }
  EXPECT_THAT(by_caller, testing::Each(testing::SizeIs(1)));
  EXPECT_EQ(all.size(), 3U);
}

void ExpectTheStackThatGlibcUnwinds() {
  const std::vector<void*> ours = Unwind()->addresses;
  std::vector<void*> plain(1024);
  plain.resize(static_cast<std::size_t>(backtrace(plain.data(), static_cast<int>(plain.size()))));
  // Both begin in this function, but on different lines.
  const auto caller = std::find(plain.begin(), plain.end(), ours.at(1));
  ASSERT_NE(caller, plain.end());
  ASSERT_EQ(ours.size() - 1, plain.end() - caller);
  EXPECT_TRUE(std::equal(ours.begin() + 1, ours.end(), caller));
}

// Goes down a path of functions, two of which have frames of the same size.
template <std::size_t kKind>
__attribute__((noinline)) void Descend(const std::vector<std::size_t>& path,
                                       std::size_t at) {  // NOLINT(misc-no-recursion)
  const std::array<volatile std::size_t, kKind == 2 ? 9 : 1> own_frame{kKind};
  if (at == path.size()) {
    ExpectTheStackThatGlibcUnwinds();
  } else {
    std::array{&Descend<0>, &Descend<1>, &Descend<2>}.at(path[at])(path, at + 1);
  }
  EXPECT_EQ(+own_frame[0], kKind);
}

TEST(CallStacks, AreRightWhateverWasUnwoundBefore) {
  std::mt19937 random(14);  // NOLINT(bugprone-random-generator-seed): the same in each run.
  std::vector<std::size_t> path;
  for (int round = 0; round < 2000 && !HasFailure(); ++round) {
    path.resize(random() % 10 == 0 ? random() % 160 : path.size());
    if (!path.empty()) path[random() % path.size()] = random() % 3;
    Descend<0>(path, 0);
  }
}

TEST(CallStacks, DebugBuildKeepsTheLinesAfterATemplateThatTwoSourceFilesHave) {
  const auto expect_a_line = [] {
    EXPECT_THAT(*Symbolize(CurrentStack()),
                testing::Contains(
                    testing::Field(&SourceLocation::file, testing::EndsWith("unoptimised.h"))));
  };
  CallFromThreeTemplates(expect_a_line);
  CallFromTheMiddleTemplate(expect_a_line);
}

TEST(CallStacks, HaveNoFunctionThatOnlyADiscardedCopyOfATemplateInlines) {
#ifdef __clang__
  GTEST_SKIP() << "Clang keeps too few local labels for the copies to differ";
#endif
  CallWithoutInlining();
  EXPECT_THAT(*noted_stack, testing::Contains(IsIn("MayBeInlined", "twice_compiled.h")).Times(1));
}

TEST(CallStacks, NameAModuleThatIsLoadedLaterAndTheOneThatReplacesItsFile) {
  NoteStack();
  const TemporaryFolder folder;
  const std::string path = folder / "plugin.so";
  auto written = std::filesystem::file_time_type::clock::now();
  for (const auto& [file, caller] :
       {std::pair(OLD_PLUGIN, "OldCaller"), {NEW_PLUGIN, "NewCaller"}}) {
    std::filesystem::copy_file(file, path);
    std::filesystem::last_write_time(path, written += std::chrono::seconds(1));
    void* plugin = dlopen(path.c_str(), RTLD_NOW);
    ASSERT_NE(plugin, nullptr) << dlerror();
    reinterpret_cast<void (*)(void (*)())>(dlsym(plugin, "EnterPlugin"))(&NoteStack);
    EXPECT_THAT(*noted_stack, testing::Contains(IsIn(caller, "plugin.cpp")));
    dlclose(plugin);
    std::filesystem::remove(path);
  }
}

}  // namespace
}  // namespace gpuexpect::detail
