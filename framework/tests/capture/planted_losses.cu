// With LOSSY, each kernel in `lossy` has the loss that it is named after, and those in `harmless`
// change in ways that are none.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include <cstdint>

#ifdef LOSSY
#define EITHER(before, now) now
#else
#define EITHER(before, now) before
#endif

namespace lossy {

template <int kScale>
__global__ void stack(float* data, [[maybe_unused]] int pick) {
  float values[64];
#pragma unroll
  for (int at = 0; at < 64; ++at) values[at] = data[0] * (at + kScale);
  values[EITHER(3, threadIdx.x)] = 0;
  data[1] = values[EITHER(7, pick)];
}
template __global__ void stack<1>(float*, int);
template __global__ void stack<2>(float*, int);

__global__ void registers(float* data) {
  constexpr int kAlive = EITHER(4, 100);
  float values[kAlive];
#pragma unroll
  for (int at = 0; at < kAlive; ++at) values[at] = data[at + threadIdx.x];
  __syncthreads();
#pragma unroll
  for (int at = 0; at < kAlive; ++at) data[at] = values[at];
}

__global__ void shared_memory(float* data) {
  __shared__ float tile[EITHER(256, 12000)];
  tile[threadIdx.x] = data[0];
  __syncthreads();
  data[1] = tile[threadIdx.y];
}

__global__ void doubles(float* data) { data[threadIdx.x] *= EITHER(0.1F, 0.1); }

struct alignas(EITHER(16, 4)) Four {
  float lanes[4];
};
__global__ void vectors(const Four* in, Four* out) { out[threadIdx.x] = in[threadIdx.x]; }

__global__ void read_only(const float* EITHER(__restrict__, ) in,
                          float* EITHER(__restrict__, ) out) {
  out[threadIdx.x] = in[threadIdx.x];
}

__global__ void tensor_cores(const half* in, float* out) {
  namespace wmma = nvcuda::wmma;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0);
  wmma::load_matrix_sync(a, in, 16);
  wmma::load_matrix_sync(b, in, 16);
  EITHER(wmma::mma_sync(sum, a, b, sum), sum.x[0] = a.x[0] * b.x[0]);
  wmma::store_matrix_sync(out, sum, 16, wmma::mem_row_major);
}

__global__ void async_copies(float* data) {
  __shared__ float tile[32];
  EITHER(__pipeline_memcpy_async(tile + threadIdx.x, data + threadIdx.x, 4),
         tile[threadIdx.x] = data[threadIdx.x]);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  data[0] = tile[threadIdx.y];
}

__global__ void tma(float* data) {
  alignas(16) __shared__ float tile[32];
  tile[threadIdx.x] = 1;
  __syncthreads();
#if __CUDA_ARCH__ >= 900 && !defined(LOSSY)
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;" ::"l"(data),
               "r"(static_cast<unsigned>(__cvta_generic_to_shared(tile))));
#else
  data[threadIdx.y] = tile[threadIdx.y];
#endif
}

__global__ void division(unsigned* data, EITHER(unsigned, std::uint64_t) by) {
  data[threadIdx.x] = (data[0] + by) / (by + threadIdx.x);
}

__global__ void square_root(float* data) { data[0] = EITHER(rsqrtf, sqrtf)(data[threadIdx.x]); }

__global__ void sine(float* data) { data[0] = EITHER(__sinf, sinf)(data[threadIdx.x]); }

}  // namespace lossy

namespace harmless {

#ifdef LOSSY
__constant__ int neighbours_table[9];
__global__ void neighbour(double* data) { data[0] *= neighbours_table[threadIdx.x]; }
#endif

__constant__ float table[16];
__global__ void beside_a_constant(float* data) { data[0] = table[3] + table[threadIdx.x]; }

__global__ void EITHER(old_name, new_name)(int* data) { atomicAdd(data, data[1] * data[2]); }

__global__ void unrolled(const float4* in, float4* out) {
#pragma unroll
  for (int at = 0; at < EITHER(4, 2); ++at) out[at + threadIdx.x] = in[at];
}

__global__ void smaller_index(const EITHER(std::int64_t, int) * index, float* data) {
  data[index[threadIdx.x]] = 1;
}

}  // namespace harmless
