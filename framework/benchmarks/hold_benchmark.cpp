// What the held passes cost for a body that waits often.
#include <gpuexpect/core.h>

#include <utility>

#include "launch_loop.h"
#include "measuring.h"

namespace {

namespace ge = gpuexpect;

// Each is a line of its own, as far as call stacks go.
template <int... kLines>
void WaitOnEachLine(std::integer_sequence<int, kLines...> /*lines*/) {
  (((void)kLines, LaunchSpin(500), ReadBack()), ...);
}

template <typename Body>
void RecordWaits(benchmark::State& state, const Body& body) {
  while (state.KeepRunning()) {
    state.counters["seconds"] = MedianSeconds(3, [&] {
      state.counters["waits"] =
          static_cast<double>(ge::Record(ge::Options().Passes(0), body).Waits().size());
    });
  }
}

void HundredHiddenWaits(benchmark::State& state) {
  RecordWaits(state, [] { WaitOnEachLine(std::make_integer_sequence<int, 100>()); });
}
COMPARISON(HundredHiddenWaits);

void FiveHundredReadBacks(benchmark::State& state) {
  RecordWaits(state, [] {
    for (int step = 0; step < 500; ++step) {
      LaunchSpin(5);
      ReadBack();
    }
  });
}
COMPARISON(FiveHundredReadBacks);

}  // namespace
