// The CPU's memory protection keys. Each page has a key, and each thread has its own set of keys
// whose pages it may touch. So a page can be open for one thread and shut for the others.
#pragma once

#include <ucontext.h>

#include <cstdint>

namespace gpuexpect::detail {

// Key 0 is that of all ordinary memory.
using PageKey = int;
inline constexpr PageKey kKeepKey = -1;

using KeySet = std::uint16_t;  // A bit for each.
constexpr KeySet SetOfKey(PageKey key) { return key < 0 ? 0 : static_cast<KeySet>(1U << key); }

// Takes all the keys that are free, and gives no thread any of them. None if the CPU has none.
KeySet TakeKeys();

// Of the keys in `all`, the thread may use just those in `granted` from now on.
void GrantKeys(KeySet all, KeySet granted);
// The same, from when a signal handler returns. Returns whether that changes anything.
bool GrantKeys(KeySet all, KeySet granted, ucontext_t& context);

}  // namespace gpuexpect::detail
