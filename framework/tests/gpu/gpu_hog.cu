// Keeps the GPU busy, and writes a dot now and then, until its output is closed.
#include <unistd.h>

#include "gpu/spin.cuh"

int main() {
  do {
    for (int queued = 0; queued < 4; ++queued) spin<<<1, 1>>>(3'000'000);
  } while (cudaDeviceSynchronize() == cudaSuccess && write(STDOUT_FILENO, ".", 1) == 1);
}
