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
  double upload_us = 1000;
  double slow_run_us = 0;  // Every tenth run takes that much longer.
  bool extra_memset = false;

  // The machine.
  std::string model = "Model A";
  double host_slowdown = 1;
  double link_slowdown = 1;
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
    int runs = 0;
    for (auto pass = trace.passes.begin() + 1; pass != trace.passes.end(); ++pass) {
      const double luck = 1 + (noise * (static_cast<double>(random() % 2001) - 1000) / 1000);
      const double kernel = kernel_us * luck;
      pass->ops[0].start = nanos(100);
      pass->ops[0].end = nanos(100 + (upload_us * link_slowdown));
      pass->ops[1].start = pass->ops[0].end - nanos(hidden * kernel);
      pass->ops[1].end = pass->ops[1].start + nanos(kernel);
      Nanos in_calls = 0;
      for (ge::detail::Call& call : pass->calls) {
        const double warm_us = &call == &pass->calls.front() ? upload_call_us : launch_us;
        call.start = in_calls;
        call.end = call.start + nanos(warm_us * host_slowdown);
        in_calls += call.end - call.start;
      }
      if (!calibrated) continue;
      pass->conditions = CalmConditions(in_calls + nanos(host_code_us));
      if (slow_run_us > 0 && ++runs % 10 == 0)
        pass->conditions.host_time = pass->ops[1].end + nanos(slow_run_us);
      pass->conditions.run_time = std::max(pass->ops[1].end, pass->conditions.host_time);
      pass->conditions.preempted = preempted;
      pass->conditions.gpu_mhz = gpu_mhz;
      pass->conditions.reference_launch = nanos(4 * host_slowdown);
      pass->conditions.reference_delay = nanos(gpu_shared ? 2000 : 2);
      pass->conditions.reference_upload = nanos(25 * link_slowdown);
      pass->conditions.empty_kernel = nanos(empty_kernel_us);
      pass->conditions.throttled = throttled;
    }
    return trace;
  }

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator ge::Recording() const { return Program::AsRecording(ToTrace()); }
};
