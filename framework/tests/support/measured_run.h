// A handwritten recording with calibrated timed passes, on a machine that a test describes.
#pragma once

#include <random>

#include "support/program.h"

// An upload that hides most of a kernel on another stream.
struct MeasuredRun {
  // The code.
  double kernel_us = 400;
  double hidden = 0.9;  // The share of the kernel that the upload overlaps.
  double launch_us = 5;
  double upload_call_us = 5;
  double host_code_us = 1;
  bool extra_memset = false;

  // The machine.
  std::string model = "Model A";
  double host_slowdown = 1;
  double cold_slowdown = 1;  // Of the body's calls, but not of the reference launches.
  double upload_us = 1000;
  std::uint32_t gpu_mhz = 2000;
  double empty_kernel_us = 0;
  bool throttled = false;
  bool gpu_shared = false;
  bool preempted = false;
  bool calibrated = true;

  // Kernel times scatter evenly over this share either way.
  double noise = 0;
  int passes = 20;
  unsigned seed = 1;

  template <typename Value, typename Given>
  [[nodiscard]] MeasuredRun With(Value MeasuredRun::* member, const Given& value) const {
    MeasuredRun changed = *this;
    changed.*member = value;
    return changed;
  }

  [[nodiscard]] ge::detail::Trace ToTrace() const {
    Program p;
    p.model = model;
    const Index a = p.AddStream("A");
    p.Upload(a, 1024).Launch("void lib::scale<float>(float*)", p.AddStream("B"));
    if (extra_memset) p.Memset(a).Runs(100, 101);
    ge::detail::Trace trace = p.ToTrace(passes);

    const auto nanos = [](double us) { return static_cast<Nanos>(us * kMicrosecond); };
    std::mt19937 random(seed);
    for (auto pass = trace.passes.begin() + 1; pass != trace.passes.end(); ++pass) {
      const double luck = 1 + (noise * (static_cast<double>(random() % 2001) - 1000) / 1000);
      const double kernel = kernel_us * luck;
      pass->ops[0].start = nanos(100);
      pass->ops[0].end = nanos(100 + upload_us);
      pass->ops[1].start = nanos(100 + upload_us - (hidden * kernel));
      pass->ops[1].end = pass->ops[1].start + nanos(kernel);
      Nanos in_calls = 0;
      for (ge::detail::Call& call : pass->calls) {
        const double warm_us = &call == &pass->calls.front() ? upload_call_us : launch_us;
        call.end = call.start + nanos(warm_us * host_slowdown * cold_slowdown);
        in_calls += call.end - call.start;
      }
      if (!calibrated) continue;
      pass->conditions = {in_calls + nanos(host_code_us), preempted, nanos(4 * host_slowdown),
                          nanos(gpu_shared ? 2000 : 2), gpu_mhz};
      pass->conditions.empty_kernel = nanos(empty_kernel_us);
      pass->conditions.throttled = throttled;
    }
    return trace;
  }

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator ge::Recording() const { return Program::AsRecording(ToTrace()); }
};
