// Plain values that queries return. The structs may gain fields and the enums may gain members.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace gpuexpect {

using Duration = std::chrono::nanoseconds;

enum class OperationKind : std::uint8_t { kKernel, kCopy, kMemset };

enum class Direction : std::uint8_t {
  kUnknown,
  kHostToDevice,
  kDeviceToHost,
  kDeviceToDevice,  // Between two devices too.
  kHostToHost,
};

enum class MemoryKind : std::uint8_t { kUnknown, kPageable, kPinned, kDevice, kArray, kManaged };

// Where in the user's own code a CUDA call was made. Without debug information `file` is empty, and
// `module` and `offset` are what addr2line needs.
struct SourceLocation {
  std::string file;
  int line = 0;
  std::string function;
  std::string module;
  std::uint64_t offset = 0;
};

struct LaunchShape {
  std::array<std::uint32_t, 3> grid{};
  std::array<std::uint32_t, 3> block{};
};

struct KernelResources {
  std::uint32_t registers_per_thread = 0;
  std::uint32_t static_shared_bytes = 0;
  std::uint32_t dynamic_shared_bytes = 0;
  std::uint32_t local_bytes_per_thread = 0;  // Spilled registers and local arrays. 0 if unknown.
  // The share of a multiprocessor's warps that this launch can fill. 0 if unknown.
  double theoretical_occupancy = 0;
};

// One piece of GPU work.
struct Operation {
  OperationKind kind = OperationKind::kKernel;
  std::string name;  // Kernels: demangled.
  LaunchShape shape;
  KernelResources resources;
  std::uint64_t bytes = 0;  // Copies and memsets.
  Direction direction = Direction::kUnknown;
  MemoryKind source = MemoryKind::kUnknown;
  MemoryKind destination = MemoryKind::kUnknown;
  std::string stream;  // As messages name it.
  std::string call;    // The API call that submitted it.
  SourceLocation location;
  std::size_t index = 0;  // Its position among all operations of the run, in submission order.
};

enum class WaitKind : std::uint8_t {
  kOther,          // The call waited, for a reason gpuexpect does not know.
  kSynchronize,    // An explicit stream, event or device synchronise.
  kPoll,           // A loop on cudaStreamQuery or cudaEventQuery.
  kPageableCopy,   // A copy from or to pageable host memory.
  kHostCopy,       // A copy from host memory to host memory.
  kBlockingCall,   // The synchronous form of a copy or memset.
  kFree,           // Freeing or unregistering memory.
  kDeviceSetting,  // Changing a limit or another setting of the device.
  kModuleLoad,     // First use of a module.
  kLocalMemory,    // First launch that needs more local memory than any before.
  kQueueFull,      // Too much work was pending.
  kHostCode,       // Host code that made no CUDA call, such as a spin on mapped memory.
};

// A point where the body could not go on until GPU work finished.
struct Wait {
  WaitKind kind = WaitKind::kOther;
  std::string call;  // For kHostCode, the last call before the wait.
  SourceLocation location;
  std::string waits_for;  // A stream, or the whole device.
  std::string cause;
  std::string fix;
  std::string description;  // All of the above, as a failure message gives it.
};

// A yes or no with its reason.
struct Verdict {
  bool holds = false;
  std::string explanation;

  explicit operator bool() const { return holds; }
};

std::ostream& operator<<(std::ostream& out, WaitKind kind);
std::ostream& operator<<(std::ostream& out, const Wait& wait);
std::ostream& operator<<(std::ostream& out, const Verdict& verdict);

}  // namespace gpuexpect
