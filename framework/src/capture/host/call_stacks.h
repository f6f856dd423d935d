#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "capture/host/unwinding.h"
#include "trace/lasting_frames.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Return addresses, or else the text of a Python traceback.
struct RawStack {
  std::vector<void*> addresses;
  std::string python;

  [[nodiscard]] std::uint64_t Hash() const;
};

// Up to gpuexpect's call of the body, so that it is the same in every pass.
RawStack StackOf(const ReturnAddresses& unwound);
RawStack CurrentStack();

// Gives the frames between CUPTI's callback and gpuexpect's call of the body. Files below the
// working directory are relative to it.
std::shared_ptr<const Stack> Symbolize(const RawStack& raw);
// The same, with frames that last.
LastingFrames FramesOf(const RawStack& raw);
LastingFrames FramesAt(const std::vector<void*>& addresses);
LastingFrames Lasting(const Stack& frames);

// The mangled name of the function or the variable there, or nothing.
std::string_view SymbolAt(std::uintptr_t address);

}  // namespace gpuexpect::detail
