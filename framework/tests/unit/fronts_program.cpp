// Run by the Python package's test_fronts.py, which makes the same claims of the recording that the
// variable RECORDING names.
#include <gpuexpect/gpuexpect.h>

#include <cstdlib>

namespace {

namespace ge = gpuexpect;

void Expect(const ge::RecordingMatcher& claim) {
  const char* path = std::getenv("RECORDING");
  EXPECT_THAT(ge::Recording::Load(path != nullptr ? path : ""), claim);
}

TEST(Claim, Async) { Expect(ge::IsAsync()); }
TEST(Claim, OneWait) { Expect(ge::IsAsync(ge::Allow::Call("cuda*").Times(1))); }
TEST(Claim, FewKernels) { Expect(ge::Count(ge::Kernels(), ge::AtMost(3))); }
TEST(Claim, NoAllocations) { Expect(ge::Count(ge::Allocations(), ge::AtMost(0))); }
TEST(Claim, Overlap) { Expect(ge::Overlap(ge::Copies(), ge::Kernels(), ge::AtLeast(0.5))); }
TEST(Claim, Before) { Expect(ge::HappensBefore(ge::Kernels(), ge::Copies())); }
TEST(Claim, Independent) { Expect(ge::Independent(ge::Kernels(), ge::Copies())); }
TEST(Claim, NoLeaks) { Expect(ge::NoLeaks()); }

}  // namespace
