#include "record/single_run.h"

#include <utility>

#include "record/early_work.h"
#include "record/history.h"
#include "record/passes.h"

namespace gpuexpect::detail {

SingleRun::SingleRun() { capture_.BeginHeld(PlanForOneRun()); }

SingleRun::~SingleRun() {
  if (!ended_) capture_.Abandon();
}

Trace SingleRun::End() {
  HeldRun held = capture_.EndHeld();
  ended_ = true;
  AddGapForEarlyWork(held, OwnWork::kCounts);
  History::Get().AddKernels(held.pass);
  Trace trace{CurrentDevice(), /*cold=*/true, {}};
  trace.passes.push_back(std::move(held.pass));
  return trace;
}

}  // namespace gpuexpect::detail
