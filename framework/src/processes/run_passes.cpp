#include "processes/run_passes.h"

#include "processes/turn_taking_runner.h"
#include "record/history.h"
#include "record/only_recording.h"
#include "trace/evidence.h"

namespace gpuexpect::detail {

Trace RunPasses(const RecordPlan& plan, const Body& body, const SteadinessTest& is_steady) {
  const OnlyRecording only_recording;
  BodyRunner on_the_gpu([&body] { body.run(body.callable); }, plan);
  TurnTakingRunner runner(on_the_gpu);
  PassSequence passes(plan, runner, is_steady);
  const bool body_ran_before = History::Get().AddBody(body.identity);
  while (passes.Step()) {
  }
  runner.EndTiming();
  Trace trace = passes.Take();
  const bool kernels_ran_before = History::Get().AddKernels(trace.passes.front());
  if (plan.cold && (body_ran_before || kernels_ran_before)) {
    AddGap(trace.passes.front(), Evidence::kFirstUse,
           "this cold run is not the first: an earlier Record in this process ran the same code. "
           "Give the test a process of its own, as ctest does");
  }
  trace.device = CurrentDevice();
  trace.made_here = true;
  trace.declared = plan.declared;
  if (!plan.declared.empty())
    trace.peak_bytes_per_second = DescribeGpuMemory().peak_bytes_per_second;
  return trace;
}

}  // namespace gpuexpect::detail
