// Makes the files in recordings/: make_recordings FOLDER
// Run it from the top of the checkout, so that source files are stored relative to it.
#include <gpuexpect/core.h>
#include <nvtx3/nvToolsExt.h>

#include <exception>
#include <iostream>
#include <string>
#include <thread>

#include "kernels_under_test/blas_step.h"
#include "kernels_under_test/chunked_pipeline.h"
#include "kernels_under_test/fork_join.h"
#include "kernels_under_test/sketch.h"
#include "kernels_under_test/thrust_step.h"
#include "kernels_under_test/transpose.h"

namespace {

template <typename Workload, typename... Arguments>
void Save(const std::string& path, Workload workload, const Arguments&... arguments) {
  gpuexpect::Record(gpuexpect::Options().Passes(5), [&] {
    workload.Enqueue(arguments...);
  }).Save(path);
}

void SaveProfile(const std::string& path, workloads::Sketch::Regression in_sketch,
                 workloads::Transpose::Regression in_transpose) {
  namespace gx = gpuexpect::experimental;
  const workloads::Sketch sketch(in_sketch);
  const workloads::Transpose transpose(in_transpose);
  gpuexpect::Record(gx::WithSampling(gx::WithCounters()).Passes(5), [&] {
    sketch.Enqueue();
    workloads::Check(cudaDeviceSynchronize());
    transpose.Enqueue();
  }).Save(path);
}

void SaveWithHelperThread(const std::string& path, cudaStream_t caller) {
  workloads::ForkJoin fork_join;
  workloads::BlasStep blas(workloads::BlasStep::Regression::kHostResult);
  gpuexpect::Record(gpuexpect::Options().Passes(5), [&] {
    nvtxRangePushA("step");
    fork_join.Enqueue(caller);
    std::thread([&] { blas.Enqueue(); }).join();
    nvtxRangePop();
  }).Save(path);
}

void SaveAll(const std::string& folder) {
  using workloads::BlasStep;
  using workloads::ChunkedPipeline;
  using workloads::ForkJoin;
  using workloads::ThrustStep;
  using Sketch = workloads::Sketch::Regression;
  using Transpose = workloads::Transpose::Regression;
  SaveProfile(folder + "/kernels.json", Sketch::kNone, Transpose::kNone);
  SaveProfile(folder + "/kernels_spill_uncoalesced.json", Sketch::kSpill, Transpose::kUncoalesced);
  SaveProfile(folder + "/kernels_hot_line_bank_conflict.json", Sketch::kHotLine,
              Transpose::kBankConflict);

  const workloads::Stream caller("caller");
  Save(folder + "/pipeline.json", ChunkedPipeline());
  Save(folder + "/pipeline_pageable_output.json",
       ChunkedPipeline(ChunkedPipeline::Regression::kPageableOutput));
  Save(folder + "/fork_join_legacy_memset.json", ForkJoin(ForkJoin::Regression::kLegacyMemset),
       caller);
  SaveWithHelperThread(folder + "/blas_on_helper_thread.json", caller);
  Save(folder + "/blas_host_result.json", BlasStep(BlasStep::Regression::kHostResult));
  Save(folder + "/thrust_reduce_to_host.json", ThrustStep(ThrustStep::Regression::kReduceToHost),
       caller);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: make_recordings FOLDER\n";
    return 2;
  }
  try {
    SaveAll(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
