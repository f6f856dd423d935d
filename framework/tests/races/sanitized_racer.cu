// A correct program that is built with AddressSanitizer. With an argument, it has one leak.
#include <cstdlib>
#include <thread>

// CUDA does not start without it.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __asan_default_options() { return "protect_shadow_gap=0"; }
// Its own must not shut gpuexpect's out.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __lsan_default_suppressions() { return "leak:another_library\n"; }

__global__ void count_up(int* counter) { ++*counter; }

int main(int count, char** /*arguments*/) {
  cudaError_t status = cudaSuccess;
  // On a thread that ends, so that nothing stays reachable through its stack.
  std::thread([&] {
    int* counter = nullptr;
    cudaMallocHost(&counter, sizeof(int));
    count_up<<<1, 1>>>(counter);
    cudaDeviceSynchronize();
    status = cudaFreeHost(counter);
    [[maybe_unused]] void* volatile leaked = count > 1 ? std::malloc(12345) : nullptr;
    leaked = nullptr;
  }).join();
  // It stays registered, with work pending, while LeakSanitizer reads the heap.
  constexpr std::size_t kPage = 4096;
  static auto* const kRegistered = static_cast<int*>(std::aligned_alloc(kPage, kPage));
  cudaHostRegister(kRegistered, kPage, cudaHostRegisterDefault);
  count_up<<<1, 1>>>(kRegistered);
  return status;
}
