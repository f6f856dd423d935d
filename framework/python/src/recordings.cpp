#include <gpuexpect/core.h>
#include <gpuexpect/experimental/measuring.h>

#include <chrono>
#include <memory>

#include "api/claims.h"
#include "api/recording_access.h"
#include "capture/capture.h"
#include "member_names.h"
#include "module.h"
#include "record/single_run.h"

namespace gpuexpect::detail {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;

// A Python traceback names the caller's line.
constexpr CallSite kNoSite;

void BindOptions(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def("warmup", &Options::Warmup)
      .def("passes", &Options::Passes)
      .def("before_each",
           [](const Options& options, const std::function<nb::object()>& reset) {
             return options.BeforeEach([reset] {
               const nb::gil_scoped_acquire lock;
               reset();
             });
           })
      .def("cold", &Options::Cold)
      .def("once", &Options::Once)
      .def("counters", &experimental::WithCounters)
      .def("sampling", &AddSampling)
      .def("cold_l2", &experimental::WithColdL2)
      .def("bytes", [](const Options& options, const std::string& kernels,
                       double bytes) { return experimental::WithBytes(kernels, bytes, options); })
      .def("operations", [](const Options& options, const std::string& kernels, double count) {
        return experimental::WithOperations(kernels, count, options);
      });
}

// The lock is held only while the body runs, since a host function may need it in between.
Recording RecordCallable(const Options& options, nb::callable body) {
  const auto run = [](void* callable) {
    const nb::gil_scoped_acquire lock;
    (*static_cast<nb::callable*>(callable))();
  };
  // Never freed, so that no later body has its address.
  const nb::handle code = nb::getattr(body, "__code__", body.type()).release();
  const nb::gil_scoped_release unlocked;
  return RecordBody(options, {run, &body, code.ptr()});
}

// A SingleRun that ends when Python says so, and not when it collects its garbage.
class OpenRun {
 public:
  OpenRun() : why_not_recorded_(WhyNoTracing()) {
    if (!why_not_recorded_) run_ = std::make_unique<SingleRun>();
  }

  Recording End() {
    const std::unique_ptr<SingleRun> run = std::move(run_);
    return run ? RecordingAccess::FromTrace(run->End())
               : RecordingAccess::Unrecorded("the body ran, but was not recorded: " +
                                             why_not_recorded_.value_or(""));
  }
  void Abandon() { run_.reset(); }

 private:
  std::optional<std::string> why_not_recorded_;
  std::unique_ptr<SingleRun> run_;
};

void BindValues(nb::module_& module) {
  nb::class_<SourceLocation>(module, "SourceLocation")
      .def_ro("file", &SourceLocation::file)
      .def_ro("line", &SourceLocation::line)
      .def_ro("function", &SourceLocation::function);
  nb::class_<Wait>(module, "Wait")
      .def_prop_ro("kind", [](const Wait& wait) { return std::string(Word(wait.kind)); })
      .def_ro("call", &Wait::call)
      .def_ro("location", &Wait::location)
      .def("__repr__", [](const Wait& wait) { return Message(wait.description); });
  nb::class_<Operation>(module, "Operation")
      .def_prop_ro("kind", [](const Operation& op) { return std::string(Word(op.kind)); })
      .def_ro("name", &Operation::name)
      .def_ro("bytes", &Operation::bytes)
      .def_ro("stream", &Operation::stream)
      .def_ro("location", &Operation::location)
      .def("__repr__", [](const Operation& op) {
        return Message(Text(op.name.empty() ? Word(op.kind) : op.name, " on ", op.stream));
      });
}

double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

}  // namespace

void BindRecordings(nb::module_& module) {
  BindOptions(module);
  BindValues(module);
  using Run = const Recording&;
  using Work = const Selector&;
  nb::class_<Recording>(module, "Recording")
      .def_static("load", [](const Path& path) { return Recording::Load(path); })
      .def("save", [](Run run, const Path& path) { run.Save(path); })
      .def("why_no_profiling", &experimental::WhyNoProfiling)
      .def(
          "inside",
          [](Run run, const std::string& range, std::optional<std::size_t> occurrence) {
            return run.In(range, occurrence, kNoSite);
          },
          "nvtx_range"_a, "occurrence"_a.none())
      .def("waits",
           [](Run run, const std::vector<Allow>& allowed) { return run.Waits(allowed, kNoSite); })
      .def("operations", [](Run run, Work work) { return run.Operations(work, kNoSite); })
      .def("count", [](Run run, Work work) { return run.Count(work, kNoSite); })
      .def("count", [](Run run, const CallSelector& calls) { return run.Count(calls, kNoSite); })
      .def("kernel_time", [](Run run, Work work) { return Seconds(run.KernelTime(work, kNoSite)); })
      .def("span", [](Run run, Work work) { return Seconds(run.Span(work, kNoSite)); })
      .def("overlap", [](Run run, Work a, Work b) { return run.Overlap(a, b, kNoSite); })
      .def("__repr__", [](Run run) { return Message(Text(run)); });

  module.def("record", &RecordCallable);
  nb::class_<OpenRun>(module, "OpenRun")
      .def(nb::init<>(), WithoutGil())
      .def("end", &OpenRun::End, WithoutGil())
      .def("abandon", &OpenRun::Abandon, WithoutGil());

  // Returns the message of a failure, or nothing.
  module.def(
      "delay_each_stream",
      [](const Options& options, const std::function<bool()>& body) {
        const auto claim = claims::SurvivesEveryDelay();
        const auto report = experimental::DelayEachStream(options, body, kNoSite);
        const Verdict verdict = claim.judge(report).verdict;
        return verdict ? std::nullopt : std::optional(FailureText(claim, report, verdict));
      },
      WithoutGil());
}

}  // namespace gpuexpect::detail
