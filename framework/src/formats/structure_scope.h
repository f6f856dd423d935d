#pragma once

namespace gpuexpect::detail {

// How the structure in a baseline file was taken from its recording.
enum class StructureScope : bool {
  kWithHelpers,  // A range covers the threads that work for it, and implied edges are left out.
  kOwnThreads,   // A range covers no other thread, and every edge is kept.
};

}  // namespace gpuexpect::detail
