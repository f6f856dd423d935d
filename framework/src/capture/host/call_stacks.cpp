#include "capture/host/call_stacks.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>

#include "capture/host/debug_information.h"
#include "capture/host/python_stack.h"
#include "support/prefixes.h"
#include "support/this_library.h"

namespace gpuexpect::detail {
namespace {

struct Symbols {
  std::mutex mutex;
  DebugInformation information;
};

Symbols& TheSymbols() {
  static Symbols& symbols = *new Symbols();  // Outlives the exit handlers.
  return symbols;
}

}  // namespace

RawStack StackOf(const ReturnAddresses& unwound) {
  const std::vector<void*>& addresses = unwound.addresses;
  const auto users = std::find_if_not(addresses.begin(), addresses.end(), &IsInThisLibrary);
  return {{users, std::find_if(users, addresses.end(), &IsInThisLibrary)}, ""};
}

RawStack CurrentStack() { return StackOf(*Unwind()); }

std::uint64_t RawStack::Hash() const {
  return addresses.empty() ? std::hash<std::string>()(python) : HashOf(addresses);
}

std::shared_ptr<const Stack> Symbolize(const RawStack& raw) {
  if (raw.addresses.empty()) return std::make_shared<const Stack>(PythonFrames(raw.python));
  const LastingFrames frames = FramesAt(raw.addresses);
  return std::make_shared<const Stack>(frames.begin(), frames.end());
}

LastingFrames FramesOf(const RawStack& raw) {
  return raw.addresses.empty() ? Lasting(PythonFrames(raw.python)) : FramesAt(raw.addresses);
}

LastingFrames Lasting(const Stack& frames) {
  using Key = std::tuple<std::string, int, std::string, std::string, std::uint64_t>;
  static auto& known = *new std::map<Key, SourceLocation>();
  static std::mutex& mutex = *new std::mutex();
  const std::scoped_lock lock(mutex);
  LastingFrames stack;
  for (const SourceLocation& frame : frames) {
    const Key key{frame.file, frame.line, frame.function, frame.module, frame.offset};
    stack.emplace_back(known.try_emplace(key, frame).first->second);
  }
  return stack;
}

std::string_view SymbolAt(std::uintptr_t address) {
  auto& [mutex, information] = TheSymbols();
  const std::scoped_lock lock(mutex);
  information.ForgetAddressesAfterAnUnload();
  return information.SymbolAt(address);
}

LastingFrames FramesAt(const std::vector<void*>& addresses) {
  auto& [mutex, information] = TheSymbols();
  const std::scoped_lock lock(mutex);
  information.ForgetAddressesAfterAnUnload();
  LastingFrames stack;
  stack.reserve(addresses.size());
  for (void* address : addresses) {
    const Stack& frames = information.FramesAt(address);
    const bool in_tool = stack.empty() && StartsWithAny(frames.front().module,
                                                        {"libcupti.", "libsanitizer-public."});
    if (!in_tool) stack.insert(stack.end(), frames.begin(), frames.end());
  }
  return stack;
}

}  // namespace gpuexpect::detail
