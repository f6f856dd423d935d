// Traces a whole process, for `gpuexpect record`. This header needs no CUDA Toolkit.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "capture/held_run.h"
#include "trace/parts.h"

namespace gpuexpect::detail {

struct ProgramRun {
  Device device;
  HeldRun run;
  std::optional<PartPlace> place;  // If it is only a part.
};

// One may be made in a process, while the driver starts or before, and is never destroyed.
class ProgramCapture {
 public:
  static bool Exists();

  // Throws Error if CUPTI cannot be had.
  explicit ProgramCapture(const HoldPlan& plan);
  ~ProgramCapture();
  ProgramCapture(const ProgramCapture&) = delete;
  ProgramCapture& operator=(const ProgramCapture&) = delete;

  // Before any context exists. Only Finish gives the samples, and `at_exit` must call for it.
  void Sample(void (*at_exit)());

  // From any thread. Gates are shut only while it is kHeld.
  void Switch(Holding holding);

  // From any thread. Out of scope, only the calls that order streams or change memory are kept.
  void SetInScope(bool in_scope);

  // On the thread that begins a step. It waits for the GPU, unless a graph is being captured.
  void CalibrateStep();

  // One thread at a time may call these four, and none after Abandon or Finish.

  // What there is so far, marked incomplete. Nothing if no call has come since the last time and no
  // record either. Parts are for a program that is never held, and end at the first work of a
  // conditional node: from then on it is the whole.
  enum class Extent : bool { kWhole, kNextPart };
  std::optional<ProgramRun> SoFar(Extent extent);
  // The same for a process that is about to die, with every record that can be had without waiting.
  ProgramRun Abandon(const std::string& reason);
  // Waits for the GPU, and gives the whole as if the program ended here. It may go on, though.
  ProgramRun Checkpoint();
  // Waits for the GPU. Later calls are not seen.
  ProgramRun Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuexpect::detail
