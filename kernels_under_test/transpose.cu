#include <numeric>

#include "kernels_under_test/transpose.h"

namespace workloads {
namespace {

constexpr unsigned kSide = 4096;
constexpr unsigned kTile = 32;
constexpr unsigned kRowsAtOnce = 8;

template <unsigned kPadding, bool kReadsColumns>
struct Form {};

template <unsigned kPadding, bool kReadsColumns>
__device__ void TransposeTile(const std::uint32_t* in, std::uint32_t* out,
                              Form<kPadding, kReadsColumns> /*form*/) {
  __shared__ std::uint32_t tile[kTile][kTile + kPadding];
  const unsigned left = blockIdx.x * kTile;
  const unsigned top = blockIdx.y * kTile;
  for (unsigned step = threadIdx.y; step < kTile; step += kRowsAtOnce) {
    const unsigned row = kReadsColumns ? threadIdx.x : step;
    const unsigned column = kReadsColumns ? step : threadIdx.x;
    tile[row][column] = in[((top + row) * kSide) + left + column];
  }
  __syncthreads();
  for (unsigned step = threadIdx.y; step < kTile; step += kRowsAtOnce)
    out[((left + step) * kSide) + top + threadIdx.x] = tile[threadIdx.x][step];
}

// Overloads, so that a baseline takes them for one kernel that has been edited.
__global__ void transpose(const std::uint32_t* in, std::uint32_t* out, Form<1, false> form) {
  TransposeTile(in, out, form);
}
__global__ void transpose(const std::uint32_t* in, std::uint32_t* out, Form<1, true> form) {
  TransposeTile(in, out, form);
}
__global__ void transpose(const std::uint32_t* in, std::uint32_t* out, Form<0, false> form) {
  TransposeTile(in, out, form);
}

}  // namespace

Transpose::Transpose(Regression regression)
    : regression_(regression), in_(std::size_t{kSide} * kSide), out_(in_.size()) {
  std::vector<std::uint32_t> values(in_.size());
  std::iota(values.begin(), values.end(), 0);
  in_.Write(values);
}

void Transpose::Enqueue() const {
  const dim3 grid(kSide / kTile, kSide / kTile);
  const dim3 block(kTile, kRowsAtOnce);
  if (regression_ == Regression::kUncoalesced) {
    transpose<<<grid, block, 0, stream_>>>(in_.data(), out_.data(), Form<1, true>());
  } else if (regression_ == Regression::kBankConflict) {
    transpose<<<grid, block, 0, stream_>>>(in_.data(), out_.data(), Form<0, false>());
  } else {
    transpose<<<grid, block, 0, stream_>>>(in_.data(), out_.data(), Form<1, false>());
  }
}

bool Transpose::ResultIsRight() const {
  const std::vector<std::uint32_t> values = out_.Read();
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (values[at] != ((at % kSide) * kSide) + (at / kSide)) return false;
  }
  return true;
}

}  // namespace workloads
