#include <thrust/execution_policy.h>
#include <thrust/fill.h>
#include <thrust/reduce.h>

#include "gpu/scene.cuh"

namespace {

class Thrust : public Scene {
 protected:
  std::uint32_t* begin_ = device_.data();
  std::uint32_t* end_ = begin_ + kWords;
};

GPU_TEST_F(Thrust, ParWaitsAndIsBlamedOnTheCallersLine) {
  const std::string place = PLACE(1);
  const ge::Recording run = Hold([&] { thrust::fill(thrust::cuda::par.on(a_), begin_, end_, 7U); });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("inside thrust::fill at " + place, "stream \"A\"",
                                                  "par_nosync")));
}

GPU_TEST_F(Thrust, ParNosyncDoesNotWait) {
  EXPECT_THAT(Hold([&] { thrust::fill(thrust::cuda::par_nosync.on(a_), begin_, end_, 7U); }),
              ge::IsAsync());
}

GPU_TEST_F(Thrust, ReduceIsOneWaitEachTimeItIsCalled) {
  const ge::Recording run = Hold([&] {
    for (int call = 0; call < 2; ++call)
      (void)thrust::reduce(thrust::cuda::par_nosync.on(a_), begin_, end_);
  });
  EXPECT_THAT(run.Waits(), ElementsAre(WaitSaying("thrust::reduce"), WaitSaying("thrust::reduce")));
  EXPECT_THAT(run, ge::IsAsync(ge::Allow::In("thrust::reduce").Times(2)));
}

}  // namespace
