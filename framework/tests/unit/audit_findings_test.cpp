// From a call stack to a finding, and which entries cover it.
#include "findings/finding_maker.h"
#include "support/expectations.h"
#include "support/sightings.h"

namespace gpuexpect::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Chain = std::vector<std::string>;

Chain ChainOf(const Sighting& sighting, const std::string& test_file = kTestFile) {
  FindingMaker maker;
  maker.AddTestFile(test_file);
  return maker.FindingOf(sighting).value_or(AuditFinding()).chain;
}

bool CoversChain(const Chain& pattern, const Chain& chain) {
  return Covers({AuditRule::kWait, "cuda*", pattern}, {AuditRule::kWait, "cudaFree", chain});
}

TEST(AuditFindings, ChainHasTheLibrarysFunctionsWithoutParametersOrLambdaNumbers) {
  EXPECT_THAT(ChainOf(WaitBelow({InFunction("void lib::(anonymous namespace)::Sync<int>(int)"),
                                 InFunction("lib::Sort(int*)::{lambda()#2}::operator()() const"),
                                 InFunction("std::function<void ()>::operator()() const"),
                                 InFunction("lib::Sort(int*)"), InFunction("lib::Sort(int*)")})),
              ElementsAre("lib::Sync", "lib::Sort"));
}

TEST(AuditFindings, NamesHaveNothingThatACompilerHasMadeUp) {
  for (const auto& [demangled, name] : std::vector<std::pair<std::string, std::string>>{
           {"lib::_GLOBAL__N__1f2e_7_sort_cu_9a::Sync[abi:cxx11]()", "lib::Sync"},
           {"decltype (({parm#1}->f)()) lib::Run<int>(int) const &&", "lib::Run"},
           {"std::enable_if<(1)<(2), void>::type lib::A<(1), &(f(int))>::Run<3>()", "lib::A::Run"},
           {"bool lib::operator< <int>(int, int)", "lib::operator<"},
           {"lib::A::operator>>(int)", "lib::A::operator>>"},
           {"lib::A::operator new[](unsigned long)", "lib::A::operator new[]"},
           {"lib::A<int>::operator std::pair<int, unsigned long>() const", "lib::A::operator T"},
           {"lib::A::Run() const::$_3::operator()() const", "lib::A::Run"},
           {"auto lib::F()::{lambda(auto:1)#2}::operator()<int>(int) const", "lib::F"},
           {"lib::F()::{lambda()#1}::operator()() const::{lambda()#4}::_FUN()", "lib::F"},
           {"non-virtual thunk to lib::A::Run()", "lib::A::Run"}})
    EXPECT_THAT(ChainOf(WaitBelow({InFunction(demangled)})), ElementsAre(name));
}

TEST(AuditFindings, WhatATestsFileDoesIsNone) {
  const SourceLocation thrust = InFunction("thrust::reduce<int>(int)", "/cuda/include/thrust/r.h");
  const SourceLocation helper = InFunction("Download()", "/project/tests/other_test.cu");
  EXPECT_THAT(ChainOf(WaitBelow({})), IsEmpty());
  EXPECT_THAT(ChainOf(WaitBelow({thrust})), IsEmpty());
  EXPECT_THAT(ChainOf(WaitBelow({InFunction("Callback()", kTestFile), InFunction("lib::Each()")})),
              IsEmpty());
  EXPECT_THAT(ChainOf(WaitBelow({helper}), "../tests/other_test.cu"), IsEmpty());
  EXPECT_THAT(ChainOf(WaitBelow({helper}), "/elsewhere/other_test.cu"), ElementsAre("Download"));
  EXPECT_THAT(ChainOf(WaitBelow({thrust, InFunction("lib::Sum()")})),
              ElementsAre("thrust::reduce", "lib::Sum"));
}

TEST(AuditFindings, FixtureInAHeaderIsTheTestsButWhatAMatcherCallsIsNot) {
  const SourceLocation runner = InFunction("testing::Test::Run()", "");
  EXPECT_THAT(
      ChainOf(WaitBelow({InFunction("Fixture::Fill()", "/project/tests/fixture.h"),
                         InFunction("Fixture::SetUp()", "/project/tests/fixture.h"), runner})),
      IsEmpty());
  EXPECT_THAT(ChainOf(WaitBelow({InFunction("lib::Equal()"),
                                 InFunction("testing::internal::CmpHelperEQ<A, A>()", "gtest.h")})),
              ElementsAre("lib::Equal"));
}

TEST(AuditFindings, LibraryFunctionIsNoFixtureWhoeverCallsIt) {
  const SourceLocation sync = InFunction("lib::Sync()");
  // The fixture's own frame is missing after a tail call.
  EXPECT_THAT(
      ChainOf(WaitBelow({sync, InFunction("lib::Init()"), InFunction("testing::Test::Run()", "")})),
      ElementsAre("lib::Sync", "lib::Init"));
  EXPECT_THAT(ChainOf(WaitBelow({sync, InFunction("lib::Model::SetUp()")})),
              ElementsAre("lib::Sync", "lib::Model::SetUp"));
  EXPECT_THAT(
      ChainOf(WaitBelow({sync, InFunction("lib::Model::Model()"),
                         InFunction("Fixture::Fixture()", "/project/tests/fixture.h"),
                         InFunction("Fixture_A_Test::Fixture_A_Test()", kTestFile),
                         InFunction("testing::internal::TestFactoryImpl<A>::CreateTest()", "")})),
      ElementsAre("lib::Sync", "lib::Model::Model"));
}

TEST(AuditFindings, WhatRunsOnceOrAClosedLibraryKeepsIsNone) {
  EXPECT_THAT(ChainOf(WaitBelow({InFunction("lib::Init()"),
                                 InFunction("call_once<void (&)()>", "/usr/include/c++/12/mutex"),
                                 InFunction("lib::Sort()")})),
              IsEmpty());
  Sighting in_blas =
      WaitBelow({{"", 0, "cublasSgemm_v2", "libcublas.so.13", 0}, InFunction("lib::F()")});
  EXPECT_THAT(ChainOf(in_blas), ElementsAre("cublasSgemm", "lib::F"));
  in_blas.rule = AuditRule::kLeak;
  EXPECT_THAT(ChainOf(in_blas), IsEmpty());
}

TEST(AuditFindings, KnownHelperDoesNotExcuseANewCaller) {
  EXPECT_TRUE(CoversChain({"lib::Sync", "lib::Sort"}, {"lib::Sync", "lib::Sort"}));
  EXPECT_FALSE(CoversChain({"lib::Sync", "lib::Sort"}, {"lib::Sync", "lib::Scan"}));
  EXPECT_FALSE(CoversChain({"lib::Sync"}, {"lib::Sync", "lib::Scan"}));
  EXPECT_FALSE(CoversChain({"lib::Sync", "lib::Sort"}, {"lib::Sort"}));
  EXPECT_FALSE(Covers({AuditRule::kLeak, "*", {"*"}}, {AuditRule::kWait, "cudaFree", {"f"}}));
  EXPECT_FALSE(Covers({AuditRule::kWait, "cuMem*", {"*"}}, {AuditRule::kWait, "cudaFree", {"f"}}));
}

Chain ChainInPython(const Stack& frames) {
  Sighting sighting = WaitBelow({});
  sighting.frames.assign(frames.begin(), frames.end());
  return ChainOf(sighting, "tests/test_a.py");
}

TEST(AuditFindings, TaskWithNoFrameOfTheUsersIsNotTakenForATestsOwn) {
  const auto frame = [](const char* file, const char* function) {
    return SourceLocation{file, 1, function, kPythonModule, 0};
  };
  const SourceLocation task =
      frame("/x/site-packages/torch/cuda/__init__.py", "torch.cuda.synchronize");
  const SourceLocation thread =
      frame("/lib/python3.12/threading.py", "threading.Thread._bootstrap");
  EXPECT_THAT(ChainInPython({task, thread}), ElementsAre("torch.cuda.synchronize", kOtherThread));
  EXPECT_THAT(ChainInPython({thread}), ElementsAre(kOtherThread));
  EXPECT_THAT(ChainInPython({task, frame("tests/test_a.py", "test_a.wait"), thread}), IsEmpty());
  EXPECT_THAT(ChainInPython({task}), IsEmpty());  // As from a plugin of pytest.

  const Stack in_cpp = {{"", 0, "cudaStreamSynchronize", "libcudart.so.13", 1},
                        {"", 0, "", "libstdc++.so.6", 2},
                        {"", 0, "clone", "libc.so.6", 3}};
  Sighting sighting = WaitBelow({});
  sighting.frames.assign(in_cpp.begin(), in_cpp.end());
  EXPECT_THAT(ChainOf(sighting), ElementsAre(kOtherThread));
}

TEST(AuditFindings, PythonChainHasModulesAndNoFrameThatDependsOnItsVersion) {
  const auto frame = [](const char* file, const char* function) {
    return SourceLocation{file, 1, function, kPythonModule, 0};
  };
  const SourceLocation torch =
      frame("/venv/site-packages/torch/_tensor.py", "torch._tensor.Tensor.tolist");
  const SourceLocation forward = frame("mine/layers.py", "mine.layers.Attention.forward");
  const SourceLocation compiled =
      frame("/cache/xk/cxkq7rfvzm2hd5nbjw4y6tlg3aeop7sucix2k5mdq4zrvb6hnwf3.py", "cxkq.call");
  const SourceLocation test = frame("tests/test_a.py", "test_a.test_a");
  EXPECT_THAT(ChainInPython({torch, compiled, forward, forward, frame("<string>", "__init__"),
                             frame("mine/__init__.py", "mine.fit"), test}),
              ElementsAre("mine.layers.Attention.forward", "mine.fit"));
  EXPECT_THAT(
      ChainInPython({forward, frame("<doctest mine.fit[0]>", ""), frame("run.py", "run.main")}),
      ElementsAre("mine.layers.Attention.forward"));
  EXPECT_THAT(ChainInPython({{"", 0, "ProdBackward0", kOperatorModule, 0}, torch, forward, test}),
              ElementsAre("ProdBackward0", "mine.layers.Attention.forward"));
  EXPECT_THAT(ChainInPython({torch, test}), IsEmpty());
  EXPECT_THAT(ChainInPython({forward, frame("<frozen importlib._bootstrap>", "_load"), test}),
              IsEmpty());
  EXPECT_THAT(ChainInPython({{"", 0, "ProdBackward0", kOperatorModule, 0}}),
              ElementsAre("ProdBackward0"));
}

TEST(AuditFindings, StarAloneStandsForAnyNumberOfFunctions) {
  EXPECT_TRUE(CoversChain({"lib::Sync", "*"}, {"lib::Sync"}));
  EXPECT_TRUE(CoversChain({"*", "lib::to_*", "*"}, {"a", "b", "lib::to_host", "c"}));
  EXPECT_FALSE(CoversChain({"*", "lib::to_*"}, {"a", "lib::to_host", "c"}));
  EXPECT_FALSE(CoversChain({"lib::*"}, {"lib::a", "lib::b"}));
}

TEST(AuditFindings, NameMatchesOnlyWithAllItsScopes) {
  EXPECT_FALSE(CoversChain({"lib::Sync"}, {"Sync"}));
  EXPECT_FALSE(CoversChain({"Finish"}, {"Queue::Finish"}));
  EXPECT_FALSE(CoversChain({"lib::Sync"}, {"other::Sync"}));
  EXPECT_FALSE(CoversChain({"lib::*"}, {"Sync"}));
}

}  // namespace
}  // namespace gpuexpect::detail
