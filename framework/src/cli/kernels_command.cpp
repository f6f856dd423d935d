#include <iostream>
#include <utility>

#include "cli/commands.h"
#include "formats/import/load_trace.h"
#include "report/kernel_view.h"
#include "trace/evidence.h"
#include "trace/ranges.h"
#include "trace/select.h"

namespace gpuexpect::detail {

Status RunKernels(const KernelsArguments& arguments) {
  const SelectorSpec selector =
      ParseSelector(arguments.glob ? "kernels:" + *arguments.glob : "kernels");
  Trace trace = LoadTrace(arguments.trace);
  if (arguments.range) trace = Narrowed(std::move(trace), {*arguments.range, std::nullopt});
  const Pass& pass = HeldPass(trace);
  KernelViews views = ViewKernels(pass, SelectKernels(pass, selector));
  if (const Gap* gap = FindGap(pass, Evidence::kEnd))
    views.caveats.push_back("Evidence is missing: " + gap->reason);
  std::cout << KernelsText(views);
  if (!pass.sampled)
    std::cout << "\nFor annotated source, use `gpuexpect record --sample`, or "
                 "experimental::WithSampling() in a test.\n";
  return Status::kHolds;
}

}  // namespace gpuexpect::detail
