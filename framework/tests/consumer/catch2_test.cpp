#include <gpuexpect/core.h>

#include <cstdlib>

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include "scale.h"

namespace ge = gpuexpect;

// NOLINTBEGIN(bugprone-chained-comparison): that is how Catch2 takes an expression apart.
TEST_CASE("Scale never waits") {
  const ge::Recording run = ge::Record(&Scale);
  if (run.WhyNotRecorded()) {
    REQUIRE(std::getenv("GPUEXPECT_REQUIRE_GPU") == nullptr);
    REQUIRE_THROWS_AS(run.Waits(), ge::NotRecorded);
    return;
  }
  REQUIRE(run.Waits().empty());
  REQUIRE(run.Count(ge::Kernels("scale")) == 1);
}
// NOLINTEND(bugprone-chained-comparison)

TEST_CASE("A recording needs no GPU") {
  const ge::Recording run = ge::Recording::Load("pipeline.json");
  REQUIRE(run.HappensBefore(ge::Kernels("produce"), ge::Kernels("consume")).holds);
}
