#include "api/claims.h"

#include <chrono>
#include <tuple>
#include <utility>

#include "member_names.h"
#include "module.h"

namespace gpuexpect::detail {
namespace {

using namespace nb::literals;

// `unit` turns a number of Python's into what Bound takes.
template <typename Value, typename Unit>
void BindLimit(nb::module_& module, const char* name, Unit unit) {
  using End = std::optional<double>;
  const auto make = [unit](Limit<Value>* limit, End at_least, End at_most) {
    const auto end = [&](End number) {
      return number ? std::optional(*number * unit) : std::nullopt;
    };
    new (limit) Limit<Value>(Between<Value>(end(at_least), end(at_most)));
  };
  nb::class_<Limit<Value>>(module, name)
      .def("__init__", make, "at_least"_a.none(), "at_most"_a.none());
}

template <typename... Parameters, std::size_t... kPlaces>
auto WithoutSite(Claim (*claim)(Parameters...), std::index_sequence<kPlaces...> /*all_but_site*/) {
  return [claim](std::tuple_element_t<kPlaces, std::tuple<Parameters...>>... arguments) {
    return claim(arguments..., CallSite());
  };
}

template <typename... Parameters>
auto WithoutSite(Claim (*claim)(Parameters...)) {
  return WithoutSite(claim, std::make_index_sequence<sizeof...(Parameters) - 1>());
}

// The message of a failure or None, and the figure or None.
nb::tuple Check(const Claim& claim, const Recording& run) {
  const Judgement judgement = claim.judge(run);
  const nb::object failure = judgement.verdict
                                 ? nb::none()
                                 : nb::object(Message(FailureText(claim, run, judgement.verdict)));
  return nb::make_tuple(failure, judgement.figure);
}

}  // namespace

void BindClaims(nb::module_& module) {
  using namespace claims;
  BindLimit<std::uint64_t>(module, "Number", 1.0);
  BindLimit<double>(module, "Ratio", 1.0);
  BindLimit<Duration>(module, "Time",
                      std::chrono::duration<double, std::nano>(std::chrono::seconds(1)));

  nb::class_<Claim> claim(module, "Claim");
  claim.def("check", &Check).def_ro("needs_profiling", &Claim::needs_profiling);
  const auto add = [&](const char* name, auto make, const auto&... arguments) {
    claim.def_static(name, WithoutSite(make), arguments...);
  };
  const auto work = "work"_a.none();
  add("is_async", &IsAsync);
  add("count", nb::overload_cast<const Selector&, const Number&, CallSite>(&Count));
  add("count", nb::overload_cast<const CallSelector&, const Number&, CallSite>(&Count));
  add("never", &Never);
  claim.def_static("forks_from_and_joins", [](nb::handle stream) {
    return nb::isinstance<nb::str>(stream)
               ? ForksFromAndJoins(nb::cast<std::string>(stream), {})
               : ForksFromAndJoins(HandleOfStream(stream), kLegacyStreamHandle, {});
  });
  add("happens_before", &HappensBefore);
  add("happens_before_pairwise", &HappensBeforePairwise);
  add("independent", &Independent);
  add("launch_latency", &LaunchLatency, work, "percentile"_a.none(), "limit"_a);
  add("start_latency", &StartLatency, work, "limit"_a);
  add("queue_time", &QueueTime, work, "limit"_a);
  add("kernel_time", &KernelTime, work, "limit"_a);
  add("span", &Span, work, "limit"_a);
  add("copy_throughput", &CopyThroughput, work, "limit"_a);
  add("overlap", &Overlap);
  add("concurrency", &Concurrency);
  claim.def_static(
      "peak_memory",
      [](const std::optional<std::string>& kind, const Number& bytes) {
        return PeakMemory(kind ? std::optional(MemberNamed<MemoryKind>(*kind)) : std::nullopt,
                          bytes, {});
      },
      "kind"_a.none(), "limit"_a);
  add("no_leaks", &NoLeaks);
  add("pool_growth", &PoolGrowth);
  add("gpu_page_faults", &GpuPageFaults);
  add("migrated_bytes", &MigratedBytes);
  add("registers", &Registers);
  add("local_memory", &LocalMemory);
  add("shared_memory", &SharedMemory);
  add("grid_size", &GridSize);
  add("block_size", &BlockSize);
  add("theoretical_occupancy", &TheoreticalOccupancy);
  add("instructions", &Instructions);
  add("dram_bytes", &DramBytes);
  add("l2_bytes", &L2Bytes);
  add("sectors_per_request", &SectorsPerRequest);
  add("bank_conflicts", &BankConflicts);
  add("achieved_occupancy", &AchievedOccupancy);
  add("hottest_line", &HottestLine);
}

}  // namespace gpuexpect::detail
