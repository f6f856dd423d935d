// Finds the blocks of memory that a program's static variables keep for later calls.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace gpuexpect::detail {

// The bytes of each, by its address.
using BlockSizes = std::map<std::uint64_t, std::uint64_t>;

// Those of the blocks into which no global, static or thread-local variable points, neither itself
// nor through objects that the program has made with `new`. Only the variables of the modules that
// have some of the `code` count, and none of CUDA's or GoogleTest's. Any word is taken for an
// address.
BlockSizes WithoutStaticOwner(BlockSizes blocks, const std::vector<void*>& code);

}  // namespace gpuexpect::detail
