#include "report/text/phrases.h"
#include "support/program.h"

namespace gpuexpect::detail {
namespace {

// The frames go inside those of CUPTI and the driver, and the user's test is outside them.
std::string Place(const char* call_name, Stack frames) {
  frames.insert(frames.begin(), {{"", 0, "", "libcupti.so.13", 1}, {"", 0, "", "libcuda.so.1", 2}});
  return PlacePhrase(Program().Call(call_name).Under(frames, 41).call());
}

TEST(Blame, SkipsTheStaticRuntimeAndTheKernelsHostWrapper) {
  EXPECT_EQ(
      Place("cudaLaunchKernel",
            {{"", 0, "__cudaLaunchKernel", "app", 3},
             {"/cuda/include/crt/device_functions.h", 9, "__cudaLaunchKernel_helper", "app", 4},
             {"/tmp/a.cudafe1.stub.c", 14, "__device_stub__Z5scalePi(int*)", "app", 4},
             {"/src/kernels.cu", 5, "scale(int*)", "app", 5},
             {"/src/lib.cu", 88, "lib::Pipeline::Enqueue()", "app", 5}}),
      " at lib.cu:88 in lib::Pipeline::Enqueue()");
}

TEST(Blame, KeepsTheCallerWhenTheWrapperWasOptimisedAway) {
  EXPECT_EQ(Place("cudaLaunchKernel", {{"", 0, "__device_stub__Z5scalePi(int*)", "app", 4},
                                       {"/src/lib.cu", 88, "Enqueue()", "app", 5}}),
            " at lib.cu:88 in Enqueue()");
}

TEST(Blame, NamesTheLibraryFunctionThatTheUserCalled) {
  EXPECT_EQ(Place("cudaMemcpyAsync", {{"", 0, "", "libcublas.so.13", 3},
                                      {"", 0, "cublasSdot_v2", "libcublas.so.13", 4}}),
            " inside cublasSdot at user.cu:41 in Run()");
}

TEST(Blame, UsersOwnCudaNamesAreNotMistakenForNvidias) {
  EXPECT_EQ(Place("cudaFree", {{"", 0, "cudaFree", "libcudart.so.13", 3},
                               {"/src/util.h", 7, "cudaSafeFree(void*)", "libcudf.so", 4}}),
            " at util.h:7 in cudaSafeFree()");
}

TEST(Blame, StrippedCodeGivesModuleAndOffsetAndThenTheFirstLine) {
  EXPECT_EQ(Place("cudaFree", {{"", 0, "", "libmine.so", 0x10}, {"", 0, "", "libmine.so", 0x2f0}}),
            " at libmine.so+0x2f0 (called from user.cu:41 in Run())");
}

}  // namespace
}  // namespace gpuexpect::detail
