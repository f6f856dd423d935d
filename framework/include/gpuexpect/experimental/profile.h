// Hardware counters and sampled source lines. See docs/inside-kernels.md. Everything in
// gpuexpect::experimental may still change.
#pragma once

#include <gpuexpect/record.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpuexpect {
namespace detail {

// CUPTI samples only the code that loads after this. Makes no CUDA call, and returns true.
bool PrepareForSampling() noexcept;

// Initialised as the program starts, and only in one that uses it.
template <typename>
inline const bool kPreparedForSampling = PrepareForSampling();

Options AddSampling(Options options);

}  // namespace detail

namespace experimental {

// Each adds runs of the body after the timed passes. They combine: WithSampling(WithCounters()).
Options WithCounters(Options options = {});
template <typename Unused = void>
Options WithSampling(Options options = {}) {
  (void)detail::kPreparedForSampling<Unused>;
  return detail::AddSampling(std::move(options));
}

// Why this machine gave no counters or samples, with the remedy. The queries below then throw
// NotRecorded, and their matchers skip the test.
std::optional<std::string> WhyNoProfiling(const Recording& run);

// Over the selected launches of one run of the body.
struct Counters {
  std::uint64_t instructions = 0;  // One for each warp that executes it.
  std::uint64_t dram_bytes = 0;    // Read and written.
  std::uint64_t l2_bytes = 0;
  double sectors_per_request = 0;  // Of global loads: 4 where a warp reads adjacent words.
  std::uint64_t bank_conflicts = 0;
  double achieved_occupancy = 0;  // From 0 to 1.
  // The names of the members above that this GPU cannot count, which are then 0.
  std::vector<std::string> missing{};
};
Counters CountersOf(const Recording& run, const Selector& selector = Kernels(),
                    detail::CallSite site = detail::CallSite::Here());

// A source line or a device function.
struct Hotspot {
  SourceLocation location;  // A function, and code without lines, has no file.
  std::uint64_t samples = 0;
  double share = 0;
  // The samples by the hardware's name for the reason, such as "long_scoreboard". The most come
  // first.
  std::vector<std::pair<std::string, std::uint64_t>> stalls;
};

struct Profile {
  std::uint64_t samples = 0;
  std::vector<Hotspot> lines;  // Both have the most samples first.
  std::vector<Hotspot> functions;
  std::string annotated_source;  // As `gpuexpect kernels` prints it.
};
Profile ProfileOf(const Recording& run, const Selector& selector = Kernels(),
                  detail::CallSite site = detail::CallSite::Here());

}  // namespace experimental
}  // namespace gpuexpect
