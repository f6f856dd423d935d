#include <chrono>

#include "launch_loop.h"

namespace {

__global__ void empty() {}

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

cudaStream_t TheStream() {
  static cudaStream_t stream = nullptr;
  if (stream == nullptr) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

int* TheWord() {
  static int* word = nullptr;
  if (word == nullptr) cudaMalloc(&word, sizeof(*word));
  return word;
}

}  // namespace

double LaunchLoop(int count) {
  cudaStream_t stream = TheStream();
  const auto start = std::chrono::steady_clock::now();
  for (int launch = 0; launch < count; ++launch) empty<<<1, 1, 0, stream>>>();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
             .count() /
         count;
}

void LaunchSpin(int microseconds) {
  constexpr long long kCyclesPerMicrosecond = 1980;  // On Hopper.
  spin<<<1, 1, 0, TheStream()>>>(microseconds * kCyclesPerMicrosecond);
}

void WaitForLaunches() { cudaStreamSynchronize(TheStream()); }

void ReadBack() {
  int word = 0;
  cudaMemcpyAsync(&word, TheWord(), sizeof(word), cudaMemcpyDeviceToHost, TheStream());
}

void GraphUpdateLoop(int count) {
  cudaGraphExec_t executable = nullptr;
  int* word = TheWord();
  for (int round = 0; round < count; ++round) {
    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(TheStream(), cudaStreamCaptureModeGlobal);
    cudaMemsetAsync(word, 0, sizeof(*word), TheStream());
    LaunchLoop(1);
    cudaStreamEndCapture(TheStream(), &graph);
    cudaGraphExecUpdateResultInfo result{};
    executable != nullptr ? cudaGraphExecUpdate(executable, graph, &result)
                          : cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, TheStream());
    WaitForLaunches();
    cudaGraphDestroy(graph);
  }
  cudaGraphExecDestroy(executable);
}
