// What the preloaded library that sees exec and gpuexpect's own have in common.
#pragma once

namespace gpuexpect::detail {

inline constexpr const char* kExecLibrary = "libgpuexpect_exec.so";

// Both are also called in the children of fork and vfork.
struct ExecHooks {
  void (*before)();
  void (*after_failure)();
};

}  // namespace gpuexpect::detail

// Of the preloaded library. The hooks must last for good.
extern "C" void gpuexpect_set_exec_hooks(const gpuexpect::detail::ExecHooks* hooks);
