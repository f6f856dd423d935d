// What the tests of counters and of sampling share.
#pragma once

#include "gpu/scene.cuh"
#include "support/baselines.h"

namespace gx = gpuexpect::experimental;

class Profiled : public Scene {
 protected:
  // Leaves the test, as a matcher does, where the GPU cannot be profiled.
  template <typename Body>
  static ge::Recording Profile(const ge::Options& options, Body body) {
    ge::Recording run = ge::Record(options.Passes(0), body);
    if (gx::WhyNoProfiling(run)) FailureOf(run, gx::Instructions(ge::Kernels(), 0));
    return run;
  }

  template <typename Workload>
  static ge::Recording Run(const ge::Options& options, const Workload& workload) {
    ge::Recording run = Profile(options, [&] { workload.Enqueue(); });
    EXPECT_TRUE(workload.ResultIsRight());
    return run;
  }

  // Replays the graph of what `enqueue` puts on stream A.
  template <typename Enqueue>
  void CaptureAndLaunch(Enqueue enqueue) const {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    Check(cudaStreamBeginCapture(a_, cudaStreamCaptureModeGlobal));
    enqueue();
    Check(cudaStreamEndCapture(a_, &graph));
    Check(cudaGraphInstantiate(&executable, graph));
    Check(cudaGraphLaunch(executable, a_));
    Check(cudaGraphExecDestroy(executable));
    Check(cudaGraphDestroy(graph));
  }
};
