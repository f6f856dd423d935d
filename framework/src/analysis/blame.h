// Finds the user's own frame in a call stack.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "trace/lasting_frames.h"
#include "trace/trace.h"

namespace gpuexpect::detail {

// Points into the call's stack.
struct Blame {
  const SourceLocation* site = nullptr;    // The innermost frame of the user's, if any.
  const SourceLocation* caller = nullptr;  // If `site` has no line, the next such frame that has.
  // What the user called, such as "thrust::reduce", unless it was CUDA itself.
  std::string library;
  bool library_is_closed = false;  // It has no source files, as cuBLAS has none.

  // The frame to point at.
  [[nodiscard]] const SourceLocation* Line() const { return caller != nullptr ? caller : site; }
};

Blame BlameFor(const Call& call);
// With those frames in place of the call's own stack.
Blame BlameFor(const Call& call, const LastingFrames& frames);

// The call to blame for the operation. In a graph that is the one that was captured, if it is
// known, which has only a name and a stack.
const Call& OriginOf(const Pass& pass, const Op& op);

// The frames with lines around the blamed one, each list innermost first.
struct BlameChain {
  std::vector<const SourceLocation*> inside;   // Of Python packages, between it and the call.
  std::vector<const SourceLocation*> callers;  // The user's, up to the body or the program's start.
};
BlameChain ChainFor(const Call& call);

// Whether it is of neither CUDA, its libraries, the system nor gpuexpect.
bool IsUsersCode(const SourceLocation& frame);

// As accepted findings name the frame's function: with its namespaces or packages and its class,
// and with nothing that changes from build to build. A lambda has the name of the function around
// it, and a function without a name that of its library.
std::string NameInChain(const SourceLocation& frame);

bool IsFromPython(const Call& call);

// "pool.cu:12", as every message names a line.
std::string FileAndLine(const SourceLocation& frame);

// "cudaFree at pool.cu:12", or just the name if the line is not known.
std::string CallAndLine(const Call& call);

// Whether a library made both calls below the same frames of the user's.
bool InSameLibraryCall(const Call& a, const Call& b);

bool IsBelowFunction(const Call& call, std::string_view glob);
bool IsBelowFile(const Call& call, std::string_view glob);

}  // namespace gpuexpect::detail
