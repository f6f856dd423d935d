// The names that the documentation's examples take for granted.
#pragma once

#include <gpuexpect/benchmark.h>
#include <gpuexpect/gpuexpect.h>

#include <iostream>

#include "kernels_under_test/chunked_pipeline.h"

namespace ge = gpuexpect;
namespace gx = gpuexpect::experimental;
using workloads::ChunkedPipeline;

struct Codec {
  void ClearOutput();
  void Enqueue(cudaStream_t stream);
  bool OutputIsRight();
};

extern const ge::Recording run;
extern Codec codec;
extern cudaStream_t stream;
void body();
void reset();
