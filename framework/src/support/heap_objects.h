// Knows which objects an audited program has made with `new` and not yet deleted. CUDA and its
// libraries never use the program's `new`, so none of theirs is among them.
//
// It takes no lock and works before any constructor has run. This header is C++11.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gpuexpect {
namespace detail {

// `caller` is the return address of `operator new`. gpuexpect's own objects are left out.
void NoteNew(const void* object, std::size_t bytes, const void* caller) noexcept;
void NoteDelete(const void* object) noexcept;

struct HeapObject {
  std::uintptr_t start;
  std::size_t bytes;  // At most 512 KiB, since a larger object is an array of data.
};

// The object that has the address within its first KiB, or else one of no bytes.
HeapObject HeapObjectAt(std::uintptr_t address) noexcept;

}  // namespace detail
}  // namespace gpuexpect
