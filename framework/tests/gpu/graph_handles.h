#pragma once

#include <memory>

#include "kernels_under_test/cuda_handles.h"

using GraphHandle = std::unique_ptr<CUgraph_st, workloads::Destroy<&cudaGraphDestroy>>;
using ExecutableHandle = std::unique_ptr<CUgraphExec_st, workloads::Destroy<&cudaGraphExecDestroy>>;

inline GraphHandle EmptyGraph() {
  cudaGraph_t graph = nullptr;
  workloads::Check(cudaGraphCreate(&graph, 0));
  return GraphHandle(graph);
}

template <typename Enqueue>
GraphHandle CaptureGraph(cudaStream_t stream, const Enqueue& enqueue) {
  cudaGraph_t graph = nullptr;
  workloads::Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  enqueue();
  workloads::Check(cudaStreamEndCapture(stream, &graph));
  return GraphHandle(graph);
}

inline ExecutableHandle Instantiate(const GraphHandle& graph) {
  cudaGraphExec_t executable = nullptr;
  workloads::Check(cudaGraphInstantiate(&executable, graph.get(), 0));
  return ExecutableHandle(executable);
}
