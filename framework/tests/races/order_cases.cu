// Races that come from a missing or a wrong order.
#include <thread>
#include <tuple>

#include "races/racer.h"

namespace racer {

__device__ int shared_counter;

__global__ void count(int* counter) { atomicAdd(counter, 1); }

__global__ void await_flag(const volatile int* flag) {
  while (*flag == 0) {
  }
}

__global__ void raise_flag(volatile int* flag) { *flag = 1; }

namespace {

bool destroys_graphs = false;

template <typename Body>
cudaGraphExec_t Captured(const Scene& s, Body body) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  Check(cudaStreamBeginCapture(s.a, cudaStreamCaptureModeGlobal));
  body();
  Check(cudaStreamEndCapture(s.a, &graph));
  Check(cudaGraphInstantiate(&executable, graph));
  if (destroys_graphs) Check(cudaGraphDestroy(graph));
  return executable;
}

}  // namespace

RACER_CASE(WaitBeforeRecord) {
  if (!s.faulty) produce<<<1, kCount, 0, s.a>>>(s.data.data());
  if (!s.faulty) Check(cudaEventRecord(s.event, s.a));
  Check(cudaStreamWaitEvent(s.b, s.event));
  consume<<<1, kCount, 0, s.b>>>(s.data.data(), s.out.data());
  if (s.faulty) produce<<<1, kCount, 0, s.a>>>(s.data.data());
  if (s.faulty) Check(cudaEventRecord(s.event, s.a));
}

RACER_CASE(RecordReplaced) {
  const workloads::Event second;
  produce<<<1, kCount, 0, s.a>>>(s.data.data());
  Check(cudaEventRecord(s.event, s.a));
  Check(cudaEventRecord(s.faulty ? s.event : second, s.b));
  Check(cudaStreamWaitEvent(s.c, s.event));
  consume<<<1, kCount, 0, s.c>>>(s.data.data(), s.out.data());
}

RACER_CASE(StagedUpload) {
  const std::vector<int> values(kCount);
  Check(s.faulty ? cudaMemcpy(s.data.data(), values.data(), s.data.bytes(), cudaMemcpyDefault)
                 : cudaMemcpyAsync(s.data.data(), values.data(), s.data.bytes(), cudaMemcpyDefault,
                                   s.a));
  consume<<<1, kCount, 0, s.a>>>(s.data.data(), s.out.data());
}

RACER_CASE(MemsetOnOtherStream) {
  for (int round = 0; round < 3; ++round) {
    Check(cudaMemsetAsync(s.data.data() + 5, 0, 8, s.a));
    s.OrderIfFixed(s.a, s.b);
    consume<<<1, kCount, 0, s.b>>>(s.data.data(), s.out.data());
    s.Order(s.b, s.a);
  }
}

RACER_CASE(NeverJoined) {
  s.Order(s.a, s.b);
  produce<<<1, kCount, 0, s.b>>>(s.data.data());
  s.OrderIfFixed(s.b, s.a);
  Check(cudaMemcpyAsync(s.pinned.data(), s.data.data(), s.data.bytes(), cudaMemcpyDefault, s.a));
}

RACER_CASE(FreeOnWrongStream) {
  int* block = nullptr;
  for (int round = 0; round < 2; ++round) {
    Check(cudaMallocAsync(&block, s.data.bytes(), s.a));
    produce<<<1, kCount, 0, s.a>>>(block);
    s.Order(s.a, s.b);
    consume<<<1, kCount, 0, s.b>>>(block, s.out.data());
    s.OrderIfFixed(s.b, s.a);
    Check(cudaFreeAsync(block, s.a));
  }
  s.Order(s.b, s.a);
}

RACER_CASE(SharedVariable) {
  int* counter = nullptr;
  Check(cudaGetSymbolAddress(reinterpret_cast<void**>(&counter), shared_counter));
  Check(cudaMemsetAsync(counter, 0, sizeof(int), s.a));
  s.OrderIfFixed(s.a, s.b);
  count<<<1, 32, 0, s.a>>>(counter);
  count<<<1, 32, 0, s.b>>>(counter);
}

// What one thread has waited for holds for one that it starts, and for one that joins it.
RACER_CASE(PerThreadStreams) {
  produce<<<1, kCount, 0, s.a>>>(s.out.data());
  Check(cudaStreamSynchronize(s.a));
  produce<<<1, kCount, 0, cudaStreamPerThread>>>(s.data.data());
  Check(cudaEventRecord(s.event, cudaStreamPerThread));
  std::thread([&] {
    if (!s.faulty) Check(cudaStreamWaitEvent(cudaStreamPerThread, s.event));
    consume<<<1, kCount, 0, cudaStreamPerThread>>>(s.data.data(), s.out.data());
    Check(cudaStreamSynchronize(cudaStreamPerThread));
  }).join();
  produce<<<1, kCount, 0, s.b>>>(s.out.data());
}

// For the cases after it.
RACER_CASE(DestroyGraphs) {
  std::ignore = s;
  destroys_graphs = true;
}

RACER_CASE(GraphBranches) {
  cudaGraphExec_t graph = Captured(s, [&] {
    s.Order(s.a, s.b);
    produce<<<1, kCount, 0, s.a>>>(s.data.data());
    s.OrderIfFixed(s.a, s.b);
    consume<<<1, kCount, 0, s.b>>>(s.data.data(), s.out.data());
    s.Order(s.b, s.a);
  });
  Check(cudaGraphUpload(graph, s.a));
  for (int round = 0; round < 3; ++round) Check(cudaGraphLaunch(graph, s.a));
}

// The kernel that races is not the last of its branch, and the graph is launched many times.
RACER_CASE(GraphDiamond) {
  cudaGraphExec_t graph = Captured(s, [&] {
    s.Order(s.a, s.b);
    produce<<<1, kCount, 0, s.a>>>(s.data.data());
    s.OrderIfFixed(s.a, s.b);
    consume<<<1, kCount, 0, s.b>>>(s.data.data(), s.out.data());
    s.Order(s.b, s.a);
    count<<<1, 1, 0, s.a>>>(s.out.data());
  });
  for (int round = 0; round < 10; ++round) Check(cudaGraphLaunch(graph, s.a));
}

// Both forms are right. A kernel of N threads writes N elements.
RACER_CASE(GraphLaunchedOften) {
  cudaGraphExec_t graph = Captured(s, [&] {
    produce<<<1, 1, 0, s.a>>>(s.data.data());
    s.Order(s.a, s.b);
    produce<<<1, 2, 0, s.a>>>(s.data.data());
    produce<<<1, 3, 0, s.b>>>(s.out.data());
    s.Order(s.b, s.a);
    for (int threads = 4; threads <= 40; ++threads) produce<<<1, threads, 0, s.a>>>(s.data.data());
  });
  for (int round = 0; round < 30; ++round) {
    Check(cudaGraphLaunch(graph, round < 20 || round % 2 == 0 ? s.a : s.c));
    if (round < 3) Check(cudaStreamSynchronize(s.a));
  }
}

// The fixed form touches the element beside those that the graph does.
RACER_CASE(GraphCopyAndMemset) {
  Check(cudaGraphLaunch(Captured(s,
                                 [&] {
                                   Check(cudaMemset2DAsync(s.data.data(), 64, 0, 16, 4, s.a));
                                   Check(cudaMemcpy2DAsync(s.out.data() + 2, 32, s.data.data(), 64,
                                                           8, 4, cudaMemcpyDefault, s.a));
                                 }),
                        s.a));
  produce<<<1, 1, 0, s.b>>>(s.data.data() + (s.faulty ? 51 : 52));
  count<<<1, 1, 0, s.b>>>(s.out.data() + (s.faulty ? 27 : 28));
}

RACER_CASE(GraphCopyChanged) {
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphExec_t executable = nullptr;
  Check(cudaGraphCreate(&graph, 0));
  Check(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, s.data.data() + (s.faulty ? 1 : 0),
                                 s.pinned.data(), sizeof(int), cudaMemcpyDefault));
  Check(cudaGraphInstantiate(&executable, graph));
  Check(cudaGraphExecMemcpyNodeSetParams1D(executable, node, s.data.data() + (s.faulty ? 0 : 1),
                                           s.pinned.data(), sizeof(int), cudaMemcpyDefault));
  Check(cudaGraphLaunch(executable, s.a));
  produce<<<1, 1, 0, s.b>>>(s.data.data());
}

RACER_CASE(GraphFreesTooSoon) {
  Check(cudaGraphLaunch(Captured(s,
                                 [&] {
                                   int* block = nullptr;
                                   Check(cudaMallocAsync(&block, s.data.bytes(), s.a));
                                   s.Order(s.a, s.b);
                                   produce<<<1, kCount, 0, s.b>>>(block);
                                   s.OrderIfFixed(s.b, s.a);
                                   Check(cudaFreeAsync(block, s.a));
                                   s.Order(s.b, s.a);
                                 }),
                        s.a));
}

// It ends only if the two kernels can run side by side.
RACER_CASE(Flag) {
  raise_flag<<<1, 1, 0, s.b>>>(s.out.data());  // Loading it later could wait for the other.
  Check(cudaMemsetAsync(s.data.data(), 0, sizeof(int), s.a));
  Check(cudaDeviceSynchronize());
  await_flag<<<1, 1, 0, s.a>>>(s.data.data());
  raise_flag<<<1, 1, 0, s.b>>>(s.data.data());
}

}  // namespace racer
