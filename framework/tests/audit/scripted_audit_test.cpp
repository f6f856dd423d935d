// What an audit sees of real code, with a scripted call in place of CUDA's.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "api/fixture_scopes.h"
#include "capture/audit/child_reports.h"
#include "capture/audit/sighting_log.h"
#include "capture/audit/unfreed_blocks.h"
#include "capture/host/static_variables.h"
#include "findings/finding_maker.h"
#include "gtest/audit_new.h"
#include "support/command.h"
#include "support/expectations.h"

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Texts = std::vector<std::string>;

SightingLog the_log;

const CudaFunction& Named(const std::string& name) {
  static std::map<std::string, CudaFunction> functions;
  return functions.try_emplace(name, CudaFunction{Name(name), &FactsOf(name)}).first->second;
}

// Its frames count as gpuexpect's own, by their namespace.
void Call(const std::string& name) {
  JudgedCall call;
  call.function = &Named(name);
  call.Break(AuditRule::kWait);
  the_log.Add(call, *Unwind(), nullptr);
}

void Synchronize() { Call("cudaDeviceSynchronize"); }

struct Chains {
  Texts names;
  std::map<std::string, CallSites> sites;
};

std::size_t AllocateBlock() {
  static std::uint64_t last_block = 1000;
  JudgedCall call;
  call.function = &Named("cudaMalloc");
  call.allocated = {++last_block, Allocator::kPlain, false, 64, 0};
  call.Break(AuditRule::kLeak);
  the_log.Add(call, *Unwind(), nullptr);
  return last_block;
}

void FreeBlock(std::size_t block) {
  JudgedCall call;
  call.function = &Named("cudaFree");
  call.site_of_freed = UnfreedBlocks::Get().NoteFreed(block);
  call.Break(AuditRule::kWait);
  the_log.Add(call, *Unwind(), nullptr);
}

template <typename... Calls>
Chains ChainsIn(const char* library, const char* function, Calls... calls) {
  void* handle = dlopen(library, RTLD_NOW);
  reinterpret_cast<void (*)(Calls...)>(dlsym(handle, function))(calls...);
  dlclose(handle);
  FindingMaker maker;
  maker.AddTestFile(__FILE__);
  Chains chains;
  for (const Sighting& sighting : WithLeaks(the_log.Take())) {
    ChainFrames frames;
    std::string text;
    for (const std::string& name :
         maker.FindingOf(sighting, &frames).value_or(AuditFinding()).chain)
      text += (text.empty() ? "" : " < ") + name;
    if (!text.empty() && chains.sites.count(text) == 0) chains.names.push_back(text);
    if (!frames.empty()) AddCallSites(chains.sites[text], SitesOf(frames));
  }
  return chains;
}

TEST(Chains, AreTheSameHoweverALibraryIsOptimisedEvenOnceItIsUnloaded) {
  const Chains debug = ChainsIn(STYLES_O0, "Run", &Synchronize);
  EXPECT_THAT(
      debug.names,
      ElementsAre("Finish < Run", "Queue::Finish < Run",
                  "lib::Reference::Reference < lib::Owner::Owner < Run",
                  "lib::Reference::operator T < Run", "lib::Reference::operator-> < Run",
                  "lib::Reference::operator< < Run",
                  "lib::Reference::~Reference < lib::Owner::~Owner < Run", "lib::{lambda} < Run",
                  "lib::WithLongName < Run", "lib::Transfer < lib::DeviceToHost < lib::Read < Run",
                  "lib::Transfer < lib::HostToHost < lib::Read < Run", "lib::FirstTwin < Run",
                  "lib::SecondTwin < Run", "lib::Tagged::Local::Run < lib::Tagged < Run",
                  "lib::Sort < lib::ForEach < Run", "lib::Checkpoint", "lib::Upload"));
  const Chains release = ChainsIn(STYLES_O3, "Run", &Synchronize);
  EXPECT_EQ(release.names, debug.names);
  EXPECT_EQ(release.sites, debug.sites);
}

TEST(Chains, HaveACallSiteForEachObjectThatOneBraceDestroysWhicheverLineMadeIt) {
  const Chains debug = ChainsIn(STYLES_O0, "RunBuffers", &AllocateBlock, &FreeBlock);
  ASSERT_THAT(debug.names, ElementsAre("RunBuffers::Buffer::~Buffer < RunBuffers"));
  const CallSites& sites = debug.sites.at(debug.names[0]);
  EXPECT_THAT(sites.at("RunBuffers"), testing::SizeIs(2));
  EXPECT_THAT(sites.at("RunBuffers::Buffer::~Buffer"), testing::SizeIs(1));
  EXPECT_EQ(ChainsIn(STYLES_O3, "RunBuffers", &AllocateBlock, &FreeBlock).sites, debug.sites);
}

// Computed, so that the program's own data does not hold it.
std::uint64_t NewAddress() {
  static volatile std::uint64_t count = 0;
  count = count + 1;
  return 0x7400'0000'0000 + (count * 4096);
}

bool HasStaticOwner(std::uint64_t address) {
  return WithoutStaticOwner({{address, 64}}, {reinterpret_cast<void*>(&NewAddress)}, {}).empty();
}

struct Workspace {
  std::string name = "workspace";
  volatile std::uint64_t block = NewAddress();
};

TEST(StaticOwner, IsFoundThroughSmartPointersAndContainers) {
  static const auto kUnique = std::make_unique<Workspace>();
  static const auto kShared = std::make_shared<Workspace>();
  static const auto kArray = std::make_unique<Workspace[]>(3);  // NOLINT(modernize-avoid-c-arrays)
  static std::map<int, std::vector<Workspace>> by_device;
  thread_local std::unordered_map<int, Workspace> by_stream;
  for (int key = 0; key < 1000; ++key) {
    by_device[key].resize(2);
    by_stream[key];
  }
  for (const Workspace* owned :
       {kUnique.get(), kShared.get(), &kArray[2], &by_device[777][1], &by_stream[0]})
    EXPECT_TRUE(HasStaticOwner(owned->block));
}

TEST(StaticOwner, IsNoObjectThatOnlyATestHasOrThatIsGone) {
  const auto local = std::make_unique<Workspace>();
  EXPECT_FALSE(HasStaticOwner(local->block));
  static std::unique_ptr<Workspace> owner = std::make_unique<Workspace>();
  const std::uint64_t dropped = owner->block;
  owner = std::make_unique<Workspace>();
  EXPECT_FALSE(HasStaticOwner(dropped));
}

TEST(StaticOwner, IsNotAHandleOfCudasOrAnObjectThatIsDeleted) {
  // As the driver keeps the arguments of a kernel's last launch.
  struct Launcher {
    std::unique_ptr<std::uint64_t, decltype(&std::free)> kernel{
        static_cast<std::uint64_t*>(std::malloc(sizeof(std::uint64_t))), &std::free};
  };
  static const auto kLauncher = std::make_unique<Launcher>();
  ASSERT_NE(kLauncher->kernel, nullptr);
  EXPECT_FALSE(HasStaticOwner(*kLauncher->kernel = NewAddress()));

  auto workspace = std::make_unique<Workspace>();
  [[maybe_unused]] static const Workspace* volatile latest = nullptr;
  latest = workspace.get();
  const std::uint64_t block = workspace->block;
  EXPECT_TRUE(HasStaticOwner(block));
  workspace.reset();
  EXPECT_FALSE(HasStaticOwner(block));
}

// As a library does that checks its own frees.
template <typename Table>
void ExpectOnlyToList(Table& table) {
  static volatile std::uint64_t workspace = 0;
  workspace = NewAddress();
  table[+workspace] = 64;
  EXPECT_TRUE(HasStaticOwner(workspace));
  for (int blocks = 0; blocks < 20; ++blocks) table[NewAddress()] = 64;
  workspace = 0;
  for (const auto& [block, bytes] : table) EXPECT_FALSE(HasStaticOwner(block));
  table.clear();
  const std::uint64_t only = NewAddress();
  table[only] = 64;
  EXPECT_FALSE(HasStaticOwner(only));
}

TEST(StaticOwner, IsNoTableOfTheSizesOfBlocks) {
  static std::map<std::uint64_t, std::int64_t> ordered;
  static std::unordered_map<std::uint64_t, std::size_t> hashed;
  static auto& on_heap = *new std::unordered_map<std::uint64_t, std::size_t>();
  ExpectOnlyToList(ordered);
  ExpectOnlyToList(hashed);
  ExpectOnlyToList(on_heap);
}

TEST(StaticOwner, IsACacheOfBlocksButNotItsTableOfThoseInUse) {
  static std::multimap<std::size_t, std::uint64_t> cached;
  static std::unordered_map<std::uint64_t, std::size_t> sizes;
  const std::uint64_t block = NewAddress();
  sizes[block] = 64;
  EXPECT_FALSE(HasStaticOwner(block));
  cached.emplace(64, block);
  EXPECT_TRUE(HasStaticOwner(block));

  static std::map<std::uint64_t, bool> in_use;
  static std::set<std::array<std::uint64_t, 5>> described;  // As in CUB's caching allocator.
  EXPECT_TRUE(HasStaticOwner(in_use.emplace(NewAddress(), false).first->first));
  EXPECT_TRUE(HasStaticOwner(described.insert({NewAddress(), 64}).first->front()));
}

TEST(StaticOwner, IsAnObjectWithTheWordsOfATablesEntry) {
  using Words = std::vector<std::uint64_t>;
  static std::vector<Words> workspaces;
  workspaces = {{0, NewAddress(), 64}, {0, 0, 0, 0, NewAddress(), 64}};
  static std::unordered_map<int, std::pair<std::uint64_t, std::size_t>> by_stream;
  by_stream[0] = {NewAddress(), 64};
  for (const std::uint64_t block : {workspaces[0][1], workspaces[1][4], by_stream[0].first})
    EXPECT_TRUE(HasStaticOwner(block));
}

class Scopes : public testing::Test {
 protected:
  // In a child that dies at once, which is the one way to be seen without a GPU.
  static void CallInChild(const std::string& name) {
    const pid_t child = fork();
    if (child == 0) {
      Call(name);
      raise(SIGKILL);
    }
    waitpid(child, nullptr, 0);
  }

  static void Allocate(std::uint64_t id) {
    UnfreedBlocks::Get().Add({{id, Allocator::kPlain, false, 64, 0},
                              nullptr,
                              std::make_shared<CallSiteFrames>(),
                              &Named("cudaMalloc")});
  }

  static Texts CallsOf(const std::vector<Sighting>& sightings) {
    Texts calls;
    for (const Sighting& sighting : sightings) calls.push_back(sighting.call.name.str());
    return calls;
  }

  AuditCapture capture_{{AuditRule::kWait, AuditRule::kLeak}};
  FixtureScopes scopes_{capture_};
};

TEST_F(Scopes, ChildCountsForTheTestThatIsRunningWithItsFrames) {
  scopes_.BeginTest();
  CallInChild("cudaFree");
  const std::vector<Sighting> seen = scopes_.EndTest({"first", true, {}});
  ASSERT_THAT(CallsOf(seen), ElementsAre("cudaFree"));
  const Stack frames(seen[0].frames.begin(), seen[0].frames.end());
  EXPECT_THAT(frames, testing::Contains(testing::AllOf(
                          testing::Field(&SourceLocation::function, Says("Scopes::CallInChild")),
                          testing::Field(&SourceLocation::file, Says("scripted_audit_test.cpp")))));
  CallInChild("cudaFreeHost");
  scopes_.BeginTest();
  EXPECT_THAT(scopes_.EndTest({"second", true, {}}), IsEmpty());
}

TEST_F(Scopes, ProgramThatATestExecutesLearnsTheRulesAndNoThreadStarts) {
  scopes_.BeginTest();
  EXPECT_THAT(JoinParent(), testing::Optional(ElementsAre(AuditRule::kWait)));
  capture_.WhyNoDeviceHere();
  scopes_.EndTest({"test", true, {}});
  EXPECT_EQ(testing::internal::GetThreadCount(), 1U);
}

TEST_F(Scopes, SharedFixtureCountsForEachOfItsTestsAndLeaksOnlyAfterItsTeardown) {
  scopes_.BeginTest();
  Allocate(1);
  scopes_.BeginShared();
  CallInChild("cudaDeviceSynchronize");
  Allocate(2);
  Allocate(3);
  scopes_.EndSetUp("model");
  scopes_.UseShared("model");
  EXPECT_THAT(CallsOf(scopes_.SoFar()), ElementsAre("cudaDeviceSynchronize"));
  UnfreedBlocks::Get().NoteFreed(1);
  EXPECT_THAT(scopes_.EndTest({"first", true, {}}), IsEmpty());

  scopes_.BeginTest();
  EXPECT_THAT(scopes_.EndTest({"without it", true, {}}), IsEmpty());

  scopes_.BeginTest();
  scopes_.UseShared("model");
  scopes_.BeginShared();
  UnfreedBlocks::Get().NoteFreed(2);
  const FixtureScopes::TearDown done = scopes_.EndTearDown("model");
  EXPECT_THAT(done.sightings, ElementsAre(testing::Field(&Sighting::leaked_blocks, 1)));
  EXPECT_THAT(done.users, ElementsAre(testing::Field(&AuditedTest::name, "first")));
  EXPECT_THAT(CallsOf(scopes_.EndTest({"last", true, {}})),
              ElementsAre("cudaDeviceSynchronize", "cudaMalloc"));
}

TEST(AuditedProgram, PassesUnderAddressSanitizerAndItsDeathTestHasNoWarning) {
  const TemporaryFolder folder;
  const CommandResult result =
      RunCommand({"env", "-u", "CUDA_INJECTION64_PATH", "-u", "GPUEXPECT_REQUIRE_GPU",
                  "GPUEXPECT_REPORTS=" + folder.path().string(), SANITIZED_SUITE});
  EXPECT_EQ(result.status, 0) << result.output;
  EXPECT_THAT(result.output, testing::Not(Says("WARNING")));
}

}  // namespace
}  // namespace gpuexpect::detail
