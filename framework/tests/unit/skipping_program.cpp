// Run by skipping_test.cpp, with its own main. It announces all that it builds or runs.
#include <gpuexpect/gpuexpect.h>

#include <iostream>

namespace {

class Fixture : public testing::TestWithParam<int> {
 protected:
  Fixture() { std::cout << "BUILT\n"; }
};
using Parameterised = Fixture;

GPU_TEST(Macro, Plain) { ADD_FAILURE() << "RAN"; }
GPU_TEST_F(Fixture, WithFixture) { ADD_FAILURE() << "RAN"; }
GPU_TEST_P(Parameterised, WithValue) { ADD_FAILURE() << "RAN " << GetParam(); }
INSTANTIATE_TEST_SUITE_P(Two, Parameterised, testing::Values(1, 2));

template <typename T>
class Typed : public Fixture {};
using Types = testing::Types<int, float>;
TYPED_TEST_SUITE(Typed, Types, );
GPU_TYPED_TEST(Typed, WithType) {
  ADD_FAILURE() << "RAN " << sizeof(TypeParam) << sizeof(TestFixture);
}

TEST(Macro, RecordInAnOrdinaryTest) {
  const gpuexpect::Recording run = gpuexpect::Record([] { ADD_FAILURE() << "RAN"; });
  EXPECT_THAT(run, testing::Not(gpuexpect::IsAsync()));
  ADD_FAILURE() << "RAN";
}

TEST(Macro, DelaysInAnOrdinaryTest) {
  namespace experimental = gpuexpect::experimental;
  EXPECT_THAT(experimental::DelayEachStream({}, [] { return true; }),
              experimental::SurvivesEveryDelay());
  ADD_FAILURE() << "RAN";
}

TEST(Macro, BaselineInAnOrdinaryTest) {
  GPU_EXPECT_BASELINE(gpuexpect::Record([] {}));
  ADD_FAILURE() << "RAN";
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
