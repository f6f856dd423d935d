// A test program's part in `gpuexpect compare`. Each function returns when it is this process's
// turn again, and does nothing in a process that the command has not started.
#pragma once

#include <string>

#include "processes/turn_messages.h"

namespace gpuexpect::detail {

// Test programs compile this header, and an installation has no capture/.
struct GpuMemory;
struct Trace;

// The first call greets the command.
bool IsBeingCompared();
bool ComparisonWantsColdL2();

// For the messages that carry nothing.
void Say(Says what);

void SayTest(const std::string& name);
void SayEnded(TestEnding ending, const std::string& message);

// Throws Error if the trace cannot be saved.
void SayRecorded(const Trace& trace, const GpuMemory& memory);
void SayNotRecorded(const std::string& reason);

}  // namespace gpuexpect::detail
