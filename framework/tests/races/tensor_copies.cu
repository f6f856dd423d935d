// Only compiled, so that its machine code can be looked at.
#include <cstdint>

extern "C" __global__ void loads(std::uint64_t map, unsigned shared) {
  asm volatile(
      "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%0, "
      "{0}], [%1];" ::"l"(map),
      "r"(shared));
}

extern "C" __global__ void stores(std::uint64_t map, unsigned shared) {
  asm volatile("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {0}], [%1];" ::"l"(map),
               "r"(shared));
}

extern "C" __global__ void reduces(std::uint64_t map, unsigned shared) {
  asm volatile(
      "cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%0, {0}], [%1];" ::"l"(
          map),
      "r"(shared));
}

extern "C" __global__ void plain(int* value) { *value = 1; }
