#include <regex>
#include <thread>

#include "gpu/profiled.cuh"
#include "kernels_under_test/blas_step.h"
#include "kernels_under_test/sketch.h"
#include "kernels_under_test/transpose.h"

namespace {

using testing::AllOf;
using testing::ContainsRegex;
using workloads::Sketch;
using workloads::Transpose;

__global__ void copy_words(const uint4* from, uint4* to) {
  to[workloads::ThreadIndex()] = from[workloads::ThreadIndex()];
}

__global__ void churn(std::uint32_t* out, int rounds) {
  out[threadIdx.x] = workloads::Hash(out[threadIdx.x], rounds);
}

__global__ void increment(std::uint32_t* total) { ++*total; }

class Counting : public Profiled {
 protected:
  void Churn(cudaStream_t stream, int rounds) const {
    churn<<<1, 32, 0, stream>>>(device_.data(), rounds);
  }
  static double Instructions(const ge::Recording& run, const ge::Selector& selector) {
    return static_cast<double>(gx::CountersOf(run, selector).instructions);
  }

  const ge::Options counted_ = gx::WithCounters();
  const ge::Options both_ = gx::WithSampling(counted_);
};

GPU_TEST_F(Counting, CopyKernelMovesItsBytesThroughDram) {
  const DeviceArray<uint4> from(std::size_t{1} << 25U);
  const DeviceArray<uint4> to(from.size());
  const ge::Recording run = Profile(counted_, [&] {
    copy_words<<<workloads::BlocksFor(from.size()), workloads::kThreadsPerBlock, 0, a_>>>(
        from.data(), to.data());
  });
  const double moved = 2.0 * static_cast<double>(from.bytes());
  EXPECT_THAT(
      run, gx::DramBytes(ge::Kernels(), AllOf(ge::AtLeast(0.9 * moved), ge::AtMost(1.1 * moved))));
  EXPECT_THAT(run, gx::L2Bytes(ge::Kernels(), ge::AtLeast(moved)));
  EXPECT_THAT(run, gx::SectorsPerRequest(ge::Kernels(), 16));
  EXPECT_THAT(run, gx::AchievedOccupancy(ge::Kernels(), AllOf(ge::AtLeast(0.5), ge::AtMost(1))));
}

GPU_TEST_F(Counting, InstructionsAreThoseOfNsightCompute) {
  const CommandResult ncu =
      RunCommand({"env", "-u", "CUDA_INJECTION64_PATH", "-u", "NVTX_INJECTION64_PATH", "ncu",
                  "--clock-control", "none", "--csv", "--metrics", "smsp__inst_executed.sum",
                  KERNELS_PROGRAM});
  if (ncu.status == 127) GTEST_SKIP() << "Nsight Compute is not installed";
  const Sketch sketch(Sketch::Regression::kHotLine);
  const Transpose transpose;
  const ge::Recording run = Profile(counted_, [&] {
    sketch.Enqueue();
    transpose.Enqueue();
  });
  for (const std::string kernel : {"sketch", "bucket", "transpose"}) {
    std::smatch row;
    ASSERT_TRUE(
        std::regex_search(ncu.output, row, std::regex(kernel + "\\(.*\"inst\",\"([0-9,]+)\"")))
        << ncu.output;
    const double theirs = std::stod(std::regex_replace(row.str(1), std::regex(","), ""));
    RecordProperty("ncu " + kernel, row.str(1));
    EXPECT_THAT(run, gx::Instructions(ge::Kernels(kernel), AllOf(ge::AtLeast(0.99 * theirs),
                                                                 ge::AtMost(1.01 * theirs))));
  }
}

GPU_TEST_F(Counting, UncoalescedLoadAndBankConflictAreCaughtWithTheirLines) {
  const ge::Recording fixed = Run(both_, Transpose());
  const ge::RecordingMatcher coalesced = gx::SectorsPerRequest(ge::Kernels(), ge::AtMost(4));
  const ge::RecordingMatcher no_conflicts = gx::BankConflicts(ge::Kernels(), ge::AtMost(500'000));
  EXPECT_THAT(fixed, AllOf(coalesced, no_conflicts));

  const ge::Recording uncoalesced = Run(both_, Transpose(Transpose::Regression::kUncoalesced));
  const auto blames_load =
      Says("not coalesced", "of the samples at transpose.cu:", "tile[row][column] = in[");
  EXPECT_THAT(FailureOf(uncoalesced, coalesced), AllOf(Says("is 32"), blames_load));
  EXPECT_THAT(BaselineDiff(fixed, uncoalesced),
              AllOf(ContainsRegex("sectors_per_request [a-z:]+ +4 +32 .*regressed"), blames_load));
  EXPECT_THAT(uncoalesced, no_conflicts);

  const ge::Recording conflicting = Run(both_, Transpose(Transpose::Regression::kBankConflict));
  const auto blames_tile = Says("one bank of shared memory", "= tile[threadIdx.x][step];");
  EXPECT_THAT(FailureOf(conflicting, no_conflicts), blames_tile);
  EXPECT_THAT(BaselineDiff(fixed, conflicting),
              AllOf(ContainsRegex("bank_conflicts .*regressed"), blames_tile));
  EXPECT_THAT(conflicting, coalesced);
}

GPU_TEST_F(Counting, SelectorsPickLaunchesAmongCopiesGraphsAndThreads) {
  const ge::Recording run = Profile(counted_, [&] {
    Churn(a_, 1000);
    Check(cudaMemcpyAsync(device_.data() + 512, device_.data(), 2048, cudaMemcpyDefault, a_));
    CaptureAndLaunch([&] { Busy(a_); });
    std::thread([&] { Churn(b_, 3000); }).join();
    nvtxRangePushA("last");
    Churn(a_, 2000);
    nvtxRangePop();
  });
  const ge::Selector churns = ge::Kernels("churn");
  const double one = Instructions(run, churns.Nth(0));
  EXPECT_NEAR(Instructions(run, churns.On("B")) / one, 3, 0.1);
  EXPECT_NEAR(Instructions(run, churns.In("last")) / one, 2, 0.1);
  EXPECT_NEAR(Instructions(run, churns) / one, 6, 0.2);
  EXPECT_THAT(MessageOf([&] { gx::CountersOf(run); }), Says("first runs in a graph"));
}

GPU_TEST_F(Counting, ReplayLeavesMemoryAsOneRunWould) {
  device_.Write(std::vector<std::uint32_t>(kWords));
  std::uint32_t runs = 0;
  Profile(counted_, [&] {
    ++runs;
    increment<<<1, 1, 0, a_>>>(device_.data());
  });
  EXPECT_EQ(device_.Read().front(), runs);
}

GPU_TEST_F(Counting, LibraryKernelsAreCounted) {
  workloads::BlasStep step;
  EXPECT_THAT(Profile(counted_, [&] { step.Enqueue(); }),
              gx::Instructions(ge::Kernels(), ge::AtLeast(1000)));
}

GPU_TEST_F(Counting, BodyWhoseWorkChangesCannotBeJudged) {
  int launches = 0;
  const ge::Recording run = Profile(counted_, [&] {
    for (int launch = ++launches; launch > 0; --launch) Busy(a_);
  });
  EXPECT_THAT(MessageOf([&] { gx::CountersOf(run); }),
              Says("first has 3 launches in the held pass and 4"));
}

GPU_TEST_F(Counting, BodyThatThrowsLeavesTheProfilersUsable) {
  for (const ge::Options& options : {counted_, gx::WithSampling()}) {
    int runs = 0;
    const auto body = [&] {
      Busy(a_);
      if (++runs == 4) throw std::runtime_error("fourth run");
    };
    EXPECT_EQ(MessageOf<std::runtime_error>([&] { Profile(options, body); }), "fourth run");
  }
  const ge::Recording run = ge::Record(counted_, [&] { Churn(a_, 1000); });
  EXPECT_THAT(run, AllOf(gx::Instructions(ge::Kernels(), ge::AtLeast(1000)),
                         ge::KernelTime(ge::AtLeast(ge::Duration(1)))));
}

}  // namespace
