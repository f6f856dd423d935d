#pragma once

#include <array>
#include <new>

namespace gpuexpect::detail {

// The calling thread's one object of that type. It is never destroyed, since a thread's last
// destructors and CUDA's exit handlers may still need it.
template <typename Value>
Value& LastingThreadLocal() {
  alignas(Value) thread_local std::array<char, sizeof(Value)> room;
  thread_local auto* const kValue = new (room.data()) Value();
  return *kValue;
}

}  // namespace gpuexpect::detail
