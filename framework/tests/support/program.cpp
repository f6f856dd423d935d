#include "support/program.h"

#include <utility>

using ge::detail::Name;
using ge::detail::SizeOf;
using ge::detail::Stack;

Index Program::AddStream(std::string name, StreamKind kind, std::uint32_t context) {
  const std::uint64_t handle = kind == StreamKind::kLegacy      ? ge::detail::kLegacyStreamHandle
                               : kind == StreamKind::kPerThread ? ge::detail::kPerThreadStreamHandle
                                                                : 0x1000 + pass.streams.size();
  pass.streams.push_back({kind, context, handle, std::move(name)});
  return SizeOf(pass.streams) - 1;
}

Program& Program::Call(std::string name, Action action, Index stream, Index event) {
  ge::detail::Call& added = pass.calls.emplace_back();
  added.name = Name(std::move(name));
  added.thread = thread_;
  added.context = stream != kNone ? pass.streams[stream].context : 0;
  added.start = now_;
  added.end = now_ + (5 * kMicrosecond);
  added.action = action;
  added.stream = stream;
  added.event = event;
  now_ += 10 * kMicrosecond;
  return Under({});
}

ge::detail::Op& Program::AddOp(ge::OperationKind kind) {
  ge::detail::Op& op = pass.ops.emplace_back();
  op.kind = kind;
  op.call = SizeOf(pass.calls) - 1;
  op.stream = call().stream;
  op.start = call().end;
  op.end = op.start + kMicrosecond;
  return op;
}

Program& Program::Launch(std::string kernel, Index stream) {
  Call("cudaLaunchKernel", Action::kLaunch, stream);
  AddOp(ge::OperationKind::kKernel).name = Name(std::move(kernel));
  return *this;
}

Program& Program::Copy(Index stream, MemoryKind from, MemoryKind to, std::uint64_t bytes) {
  Call("cudaMemcpyAsync", Action::kCopy, stream);
  ge::detail::Op& op = AddOp(ge::OperationKind::kCopy);
  op.direction = from != MemoryKind::kDevice ? Direction::kHostToDevice
                 : to != MemoryKind::kDevice ? Direction::kDeviceToHost
                                             : Direction::kDeviceToDevice;
  op.source = from;
  op.destination = to;
  op.bytes = bytes;
  return *this;
}

Program& Program::PlainCopy(Index stream, MemoryKind from, MemoryKind to) {
  Copy(stream, from, to);
  call().name = Name("cudaMemcpy");
  call().blocking_form = true;
  return *this;
}

Program& Program::Memset(Index stream, std::uint64_t bytes) {
  Call("cudaMemsetAsync", Action::kMemset, stream);
  ge::detail::Op& op = AddOp(ge::OperationKind::kMemset);
  op.destination = MemoryKind::kDevice;
  op.bytes = bytes;
  return *this;
}

Index Program::AddGraph(std::vector<ge::detail::GraphNode> nodes) {
  const Index graph = SizeOf(pass.graphs);
  pass.graphs.push_back({graph, std::move(nodes)});
  return graph;
}

Program& Program::LaunchGraph(Index graph, Index stream, const std::vector<std::string>& kernels) {
  Call("cudaGraphLaunch", Action::kGraphLaunch, stream).call().graph = graph;
  for (Index node = 0; node < SizeOf(kernels); ++node) {
    if (kernels[node].empty()) continue;
    ge::detail::Op& op = AddOp(ge::OperationKind::kKernel);
    op.name = Name(kernels[node]);
    op.node = graph != kNone ? node : kNone;
  }
  return *this;
}

Program& Program::Allocate(Index block, std::uint64_t bytes, Allocator allocator) {
  pass.memory.push_back({SizeOf(pass.calls), block, allocator, false, false, bytes});
  return Call(allocator == Allocator::kPinned ? "cudaMallocHost" : "cudaMalloc");
}

Program& Program::Free(Index block, std::uint64_t bytes, Allocator allocator) {
  pass.memory.push_back({SizeOf(pass.calls), block, allocator, true, false, bytes});
  return Call(allocator == Allocator::kPinned ? "cudaFreeHost" : "cudaFree");
}

Program& Program::OnThread(std::uint32_t thread) {
  thread_ = thread;
  return *this;
}

Program& Program::PushRange(std::string name, std::string domain) {
  open_ranges_.push_back(pass.ranges.size());
  pass.ranges.push_back({Name(std::move(name)), Name(std::move(domain)), thread_, now_, now_});
  return *this;
}

Program& Program::PopRange() {
  pass.ranges[open_ranges_.back()].end = now_;
  open_ranges_.pop_back();
  return *this;
}

Program& Program::Runs(Nanos start_us, Nanos end_us) {
  pass.ops.back().start = start_us * kMicrosecond;
  pass.ops.back().end = end_us * kMicrosecond;
  return *this;
}

Program& Program::Stalls(StallPlace place, Nanos resumes_after) {
  const Nanos released = call().start + (100 * kMillisecond);
  pass.stalls.push_back(
      {SizeOf(pass.calls) - 1, place, call().start, released, released + resumes_after});
  now_ = released + resumes_after;
  if (place == StallPlace::kInCall) call().end = now_;
  return *this;
}

Program& Program::Under(const Stack& inner_frames, int user_line) {
  Stack stack = inner_frames;
  const int line = user_line != 0 ? user_line : static_cast<int>(pass.calls.size());
  stack.push_back({"/src/user.cu", line, "Run()", "app", 0x100});
  call().stack = std::make_shared<const Stack>(std::move(stack));
  return *this;
}

ge::detail::Trace Program::ToTrace(int timed_passes) const {
  ge::detail::Trace trace{{model, 13000, 130001}, false, {pass}};
  trace.passes.front().kind = ge::detail::PassKind::kHeld;
  for (int at = 0; at < timed_passes; ++at) trace.passes.emplace_back(pass).stalls.clear();
  return trace;
}
