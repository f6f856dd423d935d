#include "audit/session.h"

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <future>
#include <map>
#include <memory>
#include <vector>

namespace session {
namespace {

struct Workspace {
  Workspace() { cudaMalloc(&block, 256); }
  ~Workspace() { cudaFree(block); }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  void* block = nullptr;
};

cudaStream_t stream = nullptr;
cudaEvent_t event = nullptr;
cudaMemPool_t pool = nullptr;
void* kept = nullptr;

void MakeHandles() {
  if (stream != nullptr) return;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaEventCreate(&event);
  cudaEventRecord(event, stream);
  cudaDeviceGetDefaultMemPool(&pool, 0);
}

void Upload() { cudaDeviceSynchronize(); }

}  // namespace

void Open() { cudaDeviceSynchronize(); }
void Close() { cudaDeviceSynchronize(); }
void Warm() { cudaMalloc(&kept, 512); }
void Cool() { kept = nullptr; }

void FailAfterAWait() { std::_Exit(cudaDeviceSynchronize() == cudaSuccess ? 3 : 4); }
void FailAfterAnotherWait() {
  std::_Exit(cudaStreamSynchronize(cudaStreamPerThread) == cudaSuccess ? 3 : 4);
}

void UploadInBackground() { std::async(std::launch::async, Upload).get(); }

void UseWorkspaces() {
  MakeHandles();
  static std::unique_ptr<Workspace> one;
  static std::map<int, std::vector<std::unique_ptr<Workspace>>> by_device;
  if (!one) one = std::make_unique<Workspace>();
  by_device[0].push_back(std::make_unique<Workspace>());
}

void LoseBlocks() {
  MakeHandles();
  static std::map<void*, std::size_t> sizes;
  void* block = nullptr;
  cudaMalloc(&block, 1024);
  sizes[block] = 1024;
  cudaMemsetAsync(block, 0, 1024, stream);
  cudaMallocFromPoolAsync(&block, 1024, pool, stream);
  sizes[block] = 1024;
  cudaMallocHost(&block, 1024);
  sizes[block] = 1024;
}

}  // namespace session
