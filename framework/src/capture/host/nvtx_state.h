// What NVTX calls have said so far. Shared by nvtx.cpp and nvtx_injection.cpp alone.
#pragma once

#include <cstdint>
#include <string>

#include "trace/name.h"

namespace gpuexpect::detail {

// Returns an address that stays valid and is the same for equal text. It serves as the handle of a
// domain or a registered string.
const Name* InternNvtxText(const std::string& text);

// A null `domain` is the default one. Push and Pop return the range's depth, as NVTX specifies.
int PushRange(const Name* domain, Name name);
int PopRange(const Name* domain);
std::uint64_t StartRange(const Name* domain, Name name);
void EndRange(std::uint64_t id);
void NameStream(std::uint64_t handle, std::string name);

}  // namespace gpuexpect::detail
