#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "trace/trace.h"

namespace gpuexpect::detail {

// Of a system thread id. Nothing for a thread of gpuexpect's own.
using RoleOfThread = std::function<std::optional<ThreadRole>(std::uint32_t)>;

// Whether PyTorch runs backward passes on the calling thread.
bool IsAutogradThread();

// Remembers what the calling thread is, since it may have ended by the time a pass is assembled.
void NoteThisThreadsRole();

// `main_thread` is the one that runs the body.
RoleOfThread ThreadRoles(std::uint32_t main_thread);

}  // namespace gpuexpect::detail
