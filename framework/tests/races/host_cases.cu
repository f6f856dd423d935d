// Races between the host and the GPU.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "races/racer.h"

namespace racer {

__managed__ int managed_variable;

__global__ void set_variable() { managed_variable = 1; }

namespace {

int Read(const int* value) { return *static_cast<const volatile int*>(value); }

void Require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

}  // namespace

RACER_CASE(DownloadReadEarly) {
  Check(cudaMemcpyAsync(s.pinned.data() + 10, s.data.data(), sizeof(int), cudaMemcpyDefault, s.a));
  s.pinned.data()[9] = Read(s.pinned.data() + 11);
  s.SynchronizeIfFixed(s.a);
  Read(s.pinned.data() + 10);
}

RACER_CASE(SourceRewritten) {
  for (int step = 0; step < 3; ++step) {
    if (!s.faulty) Check(cudaEventSynchronize(s.event));
    std::fill_n(s.pinned.data(), kCount, step);
    Check(cudaEventSynchronize(s.event));
    Check(cudaMemcpyAsync(s.data.data(), s.pinned.data(), s.data.bytes(), cudaMemcpyDefault, s.a));
    Check(cudaEventRecord(s.event, s.a));
    Require(Read(s.pinned.data()) == step, "reading an upload's source");
  }
}

RACER_CASE(BatchSourceRewritten) {
  void* destination = s.data.data();
  const void* source = s.pinned.data();
  const std::size_t bytes = 64;
  std::size_t first = 0;
  cudaMemcpyAttributes attributes{};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  Check(cudaMemcpyBatchAsync(&destination, &source, &bytes, 1, &attributes, &first, 1, s.a));
  s.SynchronizeIfFixed(s.a);
  s.pinned.data()[15] = -1;
}

RACER_CASE(ManagedTouched) {
  constexpr std::size_t kInts = 4 << 20;
  int* managed = nullptr;
  Check(cudaMallocManaged(&managed, kInts * sizeof(int)));
  std::fill_n(managed, kInts, 1);
  produce<<<1, 100, 0, s.a>>>(managed + kCount);
  Check(cudaMemPrefetchAsync(managed, kInts * sizeof(int), {cudaMemLocationTypeDevice, 0}, 0, s.a));
  std::fill_n(managed + kCount + 100, kInts - kCount - 100, 2);
  s.SynchronizeIfFixed(s.a);
  managed[kCount + 99] += 1;
  Check(cudaDeviceSynchronize());
  Require(s.faulty || (managed[kCount + 99] == 8 && managed[kInts - 1] == 2), "managed memory");
  Check(cudaFree(managed));
}

RACER_CASE(ManagedSetAndRead) {
  int* managed = nullptr;
  Check(cudaMallocManaged(&managed, sizeof(int)));
  Check(s.faulty ? cudaMemsetAsync(managed, 0, sizeof(int)) : cudaMemset(managed, 0, sizeof(int)));
  Read(managed);
  Check(cudaDeviceSynchronize());
  Check(cudaFree(managed));
}

RACER_CASE(ManagedVariable) {
  set_variable<<<1, 1, 0, s.a>>>();
  s.SynchronizeIfFixed(s.a);
  Read(&managed_variable);
}

RACER_CASE(RegisteredRewritten) {
  constexpr std::size_t kBytes = 1 << 16;
  auto* pages = static_cast<int*>(
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Check(cudaHostRegister(pages, kBytes, cudaHostRegisterDefault));
  Check(cudaMemcpyAsync(s.data.data(), pages, s.data.bytes(), cudaMemcpyDefault, s.a));
  pages[s.faulty ? kCount - 1 : kCount] = 1;
  Check(cudaStreamSynchronize(s.a));
  Check(cudaHostUnregister(pages));
  munmap(pages, kBytes);
}

// Both forms read a file into the same page.
RACER_CASE(SystemCall) {
  const int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
  Check(cudaMemcpyAsync(s.data.data(), s.pinned.data(), 64, cudaMemcpyDefault, s.a));
  Require(read(zeros, s.pinned.data() + (s.faulty ? 15 : 16), 100) == 100, "read");
  close(zeros);
}

RACER_CASE(OwnSignalHandler) {
  constexpr std::size_t kPage = 4096;
  static auto* const kGuard =
      static_cast<int*>(mmap(nullptr, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  static volatile std::sig_atomic_t faults = 0;
  const auto before = std::signal(SIGSEGV, [](int /*number*/) {
    faults = faults + 1;
    mprotect(kGuard, kPage, PROT_READ);  // NOLINT(bugprone-signal-handler)
  });
  produce<<<1, 1, 0, s.a>>>(s.pinned.data());
  Read(s.pinned.data() + (s.faulty ? 0 : 1));
  Read(kGuard);
  Require(faults == 1, "the program's own handler");
  std::signal(SIGSEGV, before);
}

// In stream order, so it is no race. In the faulty form, whether it is one cannot be seen.
RACER_CASE(HostFunction) {
  Check(cudaMemcpyAsync(s.pinned.data(), s.data.data(), 64, cudaMemcpyDefault, s.a));
  Check(cudaLaunchHostFunc(
      s.faulty ? s.b : s.a, [](void* values) { std::fill_n(static_cast<int*>(values), 16, 3); },
      s.pinned.data()));
}

}  // namespace racer
