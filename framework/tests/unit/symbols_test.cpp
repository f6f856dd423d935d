#include "trace/symbols.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace gpuexpect::detail {
namespace {

TEST(Symbols, DemanglesOnlyMangledNames) {
  EXPECT_EQ(Demangle("_ZN3lib5scaleIfEEvPT_"), "void lib::scale<float>(float*)");
  EXPECT_EQ(Demangle("f"), "f");
  EXPECT_EQ(Demangle("_Znonsense"), "_Znonsense");
  EXPECT_EQ(Demangle("__nv_static_25__8b1a9c3e_4_a_cu_5d2f7e10__Z4stepPi"), "step(int*)");
}

TEST(Symbols, CallNamesLoseVersionsAndStreamModes) {
  EXPECT_EQ(PlainCallName("cuMemcpyDtoHAsync_v2_ptsz"), "cuMemcpyDtoHAsync");
  EXPECT_EQ(PlainCallName("cudaMemcpy_ptds_v7000"), "cudaMemcpy");
  EXPECT_EQ(PlainCallName("__cudaLaunchKernel_v13000"), "cudaLaunchKernel");
}

TEST(Symbols, StableNamesLoseWhatChangesBetweenBuilds) {
  EXPECT_EQ(StableName(
                "void cub::CUB_300001_SM_750_900::sort<thrust::THRUST_300001_SM_900_NS::less<int>, "
                "cuda::std::__4::plus<void> >(int*)"),
            "cub::sort<thrust::less<int>, cuda::std::plus<void> >");
  EXPECT_EQ(StableName("lib::(anonymous namespace)::step(int*)"), "lib::step");
  EXPECT_EQ(StableName("_INTERNAL_2e8da246_4_a_cu_698bbeda::step(int*)"), "step");
  EXPECT_EQ(StableName("unsigned int lib::count<(lib::Mode)1>(int (*)(int))"),
            "lib::count<(lib::Mode)1>");
}

TEST(Symbols, GlobIsTriedOnEveryFormOfTheName) {
  const std::string name = "void lib::detail::scale<float, 4>(float*, int)";
  for (const char* glob :
       {"scale", "sc?le", "scale*", "detail::scale", "lib::detail::scale", "scale<float, 4>",
        "scale<float*", "lib::*", "scale(float*, int)", "void lib::detail::scale<*"}) {
    EXPECT_TRUE(MatchesFunction(glob, name)) << glob;
  }
  for (const char* glob : {"scal", "cale", "lib", "float", "lib::scale", "scale<double*", ""}) {
    EXPECT_FALSE(MatchesFunction(glob, name)) << glob;
  }
}

TEST(Symbols, LambdaKeepsItsEnclosingFunction) {
  EXPECT_EQ(QualifiedName("lib::run(int)::{lambda(int)#1}::operator()(int) const"),
            "lib::run(int)::{lambda(int)#1}::operator()");
}

TEST(Symbols, EnclosingParametersGoAndTheNameOfACallOperatorStays) {
  EXPECT_EQ(WithoutEnclosingParameters("k<f(int)::{lambda()#3}::operator()() const::{lambda()#1}>"),
            "k<f::{lambda()#3}::operator()::{lambda()#1}>");
  EXPECT_EQ(WithoutEnclosingParameters("k<g(void (*)(int)) const &&::Local, (Mode)1>"),
            "k<g::Local, (Mode)1>");
}

TEST(Symbols, NameWithoutEnclosingParametersStaysAsItIs) {
  constexpr std::array kPieces{"(", ")", "()", "::", "operator", " const", " &", "f"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 20'000; ++round) {
    std::string name;
    for (int piece = 0; piece < 10; ++piece) name += kPieces.at(random() % kPieces.size());
    const std::string once = WithoutEnclosingParameters(name);
    ASSERT_EQ(WithoutEnclosingParameters(once), once) << name;
  }
}

TEST(Symbols, BracketsAndBackslashesInAGlobAreText) {
  EXPECT_TRUE(MatchesGlob("step[0]*", "step[0] of a\\b"));
  EXPECT_TRUE(MatchesGlob("*a\\b", "step[0] of a\\b"));
  EXPECT_FALSE(MatchesGlob("step[0]", "step0"));
  EXPECT_FALSE(MatchesGlob("step[0]*", "step0"));
}

}  // namespace
}  // namespace gpuexpect::detail
