#include "capture/state/registry.h"

#include <array>

#include "support/expectations.h"

namespace gpuexpect::detail {
namespace {

TEST(Registry, MeasuresOnTheGpuThatHasTheWorkAndThereInTheCallersContext) {
  std::array<char, 3> objects{};
  const auto context = [&](std::size_t at) { return reinterpret_cast<CUcontext>(&objects.at(at)); };
  Registry registry;
  EXPECT_EQ(registry.ContextForMeasuring(nullptr), nullptr);
  for (std::size_t at = 0; at < objects.size(); ++at) {
    GateResources own;
    own.device = at == 0 ? 0 : 1;
    registry.SetGates(context(at), own);
  }
  EXPECT_EQ(registry.ContextForMeasuring(context(0)), context(0));

  registry.SetWorkingContext(context(1));
  EXPECT_EQ(registry.WorkingDevice(), 1);
  EXPECT_EQ(registry.ContextForMeasuring(context(0)), context(1));
  EXPECT_EQ(registry.ContextForMeasuring(context(2)), context(2));
}

}  // namespace
}  // namespace gpuexpect::detail
