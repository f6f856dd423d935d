// Pinned memory that several host threads use. No faulty form races in the run that is seen.
#include <algorithm>
#include <chrono>
#include <thread>

#include "races/racer.h"

namespace racer {
namespace {

using namespace std::chrono_literals;

void Download(const Scene& s, int* to, cudaStream_t stream) {
  Check(cudaMemcpyAsync(to, s.data.data(), s.data.bytes(), cudaMemcpyDefault, stream));
}

}  // namespace

RACER_CASE(ConsumerOnlySleeps) {
  Download(s, s.pinned.data(), s.a);
  s.SynchronizeIfFixed(s.a);
  std::thread consumer([&] {
    std::this_thread::sleep_for(100ms);
    s.pinned.data()[0] += 1;
  });
  Check(cudaStreamSynchronize(s.a));
  consumer.join();
}

RACER_CASE(ProducerIsNotJoined) {
  std::thread producer([&] { s.pinned.data()[0] = 1; });
  std::this_thread::sleep_for(100ms);
  if (!s.faulty) producer.join();
  Check(cudaMemcpyAsync(s.out.data(), s.pinned.data(), s.out.bytes(), cudaMemcpyDefault, s.a));
  if (s.faulty) producer.join();
}

// Both forms are right.
RACER_CASE(ThreadsWithBuffersOfTheirOwn) {
  const workloads::PinnedArray<int> buffer(kCount);
  const workloads::PinnedArray<int> other_buffer(kCount);
  const auto work = [&](int* values, cudaStream_t stream) {
    for (int round = 0; round < 20; ++round) {
      Download(s, values, stream);
      Check(cudaStreamSynchronize(stream));
      std::fill_n(values, kCount, round);
    }
  };
  std::thread one([&] { work(buffer.data(), s.a); });
  std::thread other([&] { work(other_buffer.data(), s.b); });
  one.join();
  other.join();
  std::copy_n(buffer.data(), kCount, other_buffer.data());
}

RACER_CASE(OpenMp) {
  Download(s, s.pinned.data(), s.a);
  s.SynchronizeIfFixed(s.a);
#pragma omp parallel for num_threads(4) schedule(static)
  for (int part = 0; part < 4; ++part) {
    if (part == 0) Check(cudaStreamSynchronize(s.a));
    std::this_thread::sleep_for(100ms);
    s.pinned.data()[part] = part;
  }
}

}  // namespace racer
