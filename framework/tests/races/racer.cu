#include <cstdio>
#include <string_view>

#include "races/racer.h"

namespace racer {

__global__ void produce(int* data) { data[threadIdx.x] = 7; }

__global__ void consume(const int* data, int* out) {
  const int value = data[threadIdx.x];
  out[threadIdx.x] = value;
}

void Produce(const Scene& s) { produce<<<1, kCount, 0, s.a>>>(s.data.data()); }

}  // namespace racer

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  for (int at = 2; at < count; ++at) {
    racer::Scene scene;
    scene.faulty = std::string_view(arguments[1]) == "faulty";
    racer::Cases().at(arguments[at])(scene);
    racer::Check(cudaDeviceSynchronize());
    racer::Check(cudaGetLastError());
  }
  std::puts("every case ran");
}
