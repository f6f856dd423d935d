#include "trace/symbols.h"

#include <gtest/gtest.h>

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

TEST(Symbols, BracketsAndBackslashesInAGlobAreText) {
  EXPECT_TRUE(MatchesGlob("step[0]*", "step[0] of a\\b"));
  EXPECT_TRUE(MatchesGlob("*a\\b", "step[0] of a\\b"));
  EXPECT_FALSE(MatchesGlob("step[0]", "step0"));
}

}  // namespace
}  // namespace gpuexpect::detail
