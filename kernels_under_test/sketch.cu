#include "kernels_under_test/kernel_math.cuh"
#include "kernels_under_test/sketch.h"

namespace workloads {
namespace {

constexpr unsigned kDocuments = 1U << 19U;
constexpr unsigned kMinima = 48;
constexpr int kWords = 32;
constexpr int kProbes = 256;

__host__ __device__ std::uint32_t SketchOf(unsigned document, int words) {
  std::uint32_t minima[kMinima];
  for (std::uint32_t& minimum : minima) minimum = ~0U;
  for (int word = 0; word < words; ++word) {
    const std::uint32_t hash = Hash((document * kWords) + static_cast<unsigned>(word));
    for (unsigned at = 0; at < kMinima; ++at) {
      const std::uint32_t permuted = hash * ((at * 0x9e3779b2U) + 1);
      minima[at] = permuted < minima[at] ? permuted : minima[at];
    }
  }
  std::uint32_t digest = 0;
  for (const std::uint32_t minimum : minima) digest = Hash(digest + minimum);
  return digest;
}

__host__ __device__ unsigned SetBits(std::uint64_t key) {
#ifdef __CUDA_ARCH__
  return __popcll(key);
#else
  return __builtin_popcountll(key);
#endif
}

template <bool kBitByBit>
__host__ __device__ __noinline__ std::uint32_t BucketOf(std::uint64_t key, int probes) {
  for (int probe = 0; probe < probes; ++probe) {
    key = (key ^ (key >> 30U)) * 0xbf58476d1ce4e5b9U;
    key = (key ^ (key >> 27U)) * 0x94d049bb133111ebU;
    key = (key ^ (key >> 31U)) * 0xd6e8feb86659fd93U;
    unsigned weight = kBitByBit ? 0 : SetBits(key);
    for (unsigned bit = 0; kBitByBit && bit < 64; ++bit) weight += (key >> bit) & 1U;
    key += weight;
  }
  return static_cast<std::uint32_t>(key);
}

// Overloads, so that a baseline takes each pair for one kernel that has been edited.
struct Regressed {};

__global__ void sketch(std::uint32_t* sketches, int words) {
  sketches[ThreadIndex()] = SketchOf(ThreadIndex(), words);
}
__global__ __launch_bounds__(512, 3) void sketch(std::uint32_t* sketches, int words,
                                                 Regressed /*form*/) {
  sketches[ThreadIndex()] = SketchOf(ThreadIndex(), words);
}

__global__ void bucket(const std::uint32_t* sketches, std::uint32_t* buckets, int probes) {
  buckets[ThreadIndex()] = BucketOf<false>(sketches[ThreadIndex()], probes);
}
__global__ void bucket(const std::uint32_t* sketches, std::uint32_t* buckets, int probes,
                       Regressed /*form*/) {
  buckets[ThreadIndex()] = BucketOf<true>(sketches[ThreadIndex()], probes);
}

}  // namespace

Sketch::Sketch(Regression regression)
    : regression_(regression), sketches_(kDocuments), buckets_(kDocuments) {}

void Sketch::Enqueue() const {
  constexpr unsigned kBlocks = BlocksFor(kDocuments);
  std::uint32_t* sketches = sketches_.data();
  std::uint32_t* buckets = buckets_.data();
  if (regression_ == Regression::kSpill) {
    sketch<<<kBlocks, kThreadsPerBlock, 0, stream_>>>(sketches, kWords, Regressed());
  } else {
    sketch<<<kBlocks, kThreadsPerBlock, 0, stream_>>>(sketches, kWords);
  }
  if (regression_ == Regression::kHotLine) {
    bucket<<<kBlocks, kThreadsPerBlock, 0, stream_>>>(sketches, buckets, kProbes, Regressed());
  } else {
    bucket<<<kBlocks, kThreadsPerBlock, 0, stream_>>>(sketches, buckets, kProbes);
  }
}

bool Sketch::ResultIsRight() const {
  constexpr unsigned kCheckedEvery = 509;
  const std::vector<std::uint32_t> buckets = buckets_.Read();
  for (unsigned document = 0; document < kDocuments; document += kCheckedEvery) {
    if (buckets[document] != BucketOf<false>(SketchOf(document, kWords), kProbes)) return false;
  }
  return true;
}

}  // namespace workloads
