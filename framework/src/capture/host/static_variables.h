// Finds the blocks of memory that a program's static variables keep for later calls.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

namespace gpuexpect::detail {

// The bytes of each, by its address.
using BlockSizes = std::map<std::uint64_t, std::uint64_t>;

struct ThreadIdentity {
  int id = 0;                  // The system's.
  std::uintptr_t pointer = 0;  // Its thread-local variables are at the same distances from this.

  static ThreadIdentity OfThisThread();
  bool operator<(const ThreadIdentity& other) const { return id < other.id; }
};

// Those of the blocks into which no global, static or thread-local variable points, neither itself
// nor through objects that the program has made with `new`. Only the variables of the modules that
// have some of the `code` count, and none of CUDA's or GoogleTest's. Any word is taken for an
// address. The thread-local variables are those of the calling thread, and of the `threads` that
// are still running.
//
// An entry of a map from a block's address to its size owns nothing. It answers a caller that has
// the address already, and a library that checks its own frees has one for every block.
BlockSizes WithoutStaticOwner(BlockSizes blocks, const std::vector<void*>& code,
                              const std::set<ThreadIdentity>& threads);

}  // namespace gpuexpect::detail
