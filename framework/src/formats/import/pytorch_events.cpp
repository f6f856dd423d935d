#include "formats/import/pytorch_events.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <istream>
#include <map>
#include <nlohmann/json.hpp>
#include <string_view>
#include <tuple>
#include <utility>

#include "formats/import/runtime_call_ids.h"
#include "support/json_parser.h"

namespace gpuexpect::detail {
namespace {

using Category = ProfilerEvent::Category;
using Json = nlohmann::json;

// Nanoseconds since 1970 fit, with room to add two.
constexpr long double kLatestMicroseconds = 4e15L;

// The capitalised ones are those of PyTorch before 1.13.
Category CategoryOf(std::string_view word) {
  if (word == "cpu_op") return Category::kOperator;
  if (word == "cuda_runtime" || word == "cuda_driver" || word == "Runtime") return Category::kCall;
  if (word == "kernel" || word == "Kernel") return Category::kKernel;
  if (word == "gpu_memcpy" || word == "Memcpy") return Category::kCopy;
  if (word == "gpu_memset" || word == "Memset") return Category::kMemset;
  if (word == "cuda_sync") return Category::kSync;
  return word == "user_annotation" ? Category::kAnnotation : Category::kOther;
}

// The keys that matter, at whatever depth. The last ones go with kArguments.
enum class Key : std::uint8_t {
  kOther,
  kTraceEvents,
  kDeviceProperties,
  kDriverVersion,
  kFormat,
  kName,
  kCategory,
  kPhase,
  kThread,
  kStart,
  kDuration,
  kArguments,
  kGrid,
  kBlock,
  kFirstArgument
};
constexpr std::array<std::string_view, 23> kKeys{"",
                                                 "traceEvents",
                                                 "deviceProperties",
                                                 "cuda_driver_version",
                                                 "format",
                                                 "name",
                                                 "cat",
                                                 "ph",
                                                 "tid",
                                                 "ts",
                                                 "dur",
                                                 "args",
                                                 "grid",
                                                 "block",
                                                 "correlation",
                                                 "device",
                                                 "stream",
                                                 "wait_on_cuda_event_record_corr_id",
                                                 "wait_on_stream",
                                                 "bytes",
                                                 "registers per thread",
                                                 "shared memory",
                                                 "cbid"};
constexpr std::array kArguments{
    &ProfilerEvent::correlation,        &ProfilerEvent::device,        &ProfilerEvent::stream,
    &ProfilerEvent::record_correlation, &ProfilerEvent::record_stream, &ProfilerEvent::bytes,
    &ProfilerEvent::registers,          &ProfilerEvent::shared_bytes,  &ProfilerEvent::callback_id};

Key KeyOf(std::string_view word) {
  for (std::size_t at = 1; at < kKeys.size(); ++at) {
    if (word.size() == kKeys[at].size() && word[0] == kKeys[at][0] && word == kKeys[at])
      return static_cast<Key>(at);
  }
  return Key::kOther;
}

// Depth 1 is the file's object, 2 a list in it, 3 an event, 4 its "args" and 5 a list in those.
class EventReader final : public Json::json_sax_t {
 public:
  explicit EventReader(InputFile& file) : file_(file) {}

  std::optional<ProfilerEvents> Take() && {
    return has_events_ ? std::optional(std::move(result_)) : std::nullopt;
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool number_integer(number_integer_t value) override {
    return Number(static_cast<long double>(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return Number(static_cast<long double>(value));
  }
  bool number_float(number_float_t value, const string_t& text) override {
    // A double has too few digits for the nanoseconds of a date.
    constexpr double kExactToANanosecond = 1e12;
    const bool is_time = InEvent(3) && keys_[3] == Key::kStart && value > kExactToANanosecond;
    return Number(is_time ? std::strtold(text.c_str(), nullptr) : value);
  }

  bool string(string_t& value) override {
    if (depth_ == 3 && keys_[1] == Key::kDeviceProperties && keys_[3] == Key::kName)
      result_.device_names.push_back(value);
    if (!InEvent(3)) return true;
    if (keys_[3] == Key::kCategory) {
      event_.category = CategoryOf(value);
      is_runtime_call_ = event_.category == Category::kCall && value != "cuda_driver";
    }
    if (keys_[3] == Key::kName) name_.swap(value);
    if (keys_[3] == Key::kPhase) has_duration_ = value == "X";
    if (keys_[3] == Key::kThread)
      event_.thread = static_cast<std::int64_t>(std::hash<std::string>()(value));
    return true;
  }

  bool key(string_t& key) override {
    if (depth_ < keys_.size()) keys_.at(depth_) = KeyOf(key);
    // gpuexpect's own files start with it, so they are not read twice.
    return depth_ != 1 || keys_[1] != Key::kFormat || has_events_;
  }

  bool start_object(std::size_t /*size*/) override {
    Descend();
    if (!InEvent(3)) return true;
    event_ = {};
    name_.clear();
    start_ = duration_ = std::nullopt;
    has_duration_ = true;
    return true;
  }
  bool end_object() override {
    if (InEvent(3)) FinishEvent();
    --depth_;
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    has_events_ = has_events_ || (depth_ == 1 && keys_[1] == Key::kTraceEvents);
    if (has_events_) file_.StopKeeping();
    axis_ = 0;
    Descend();
    return depth_ > 1;
  }
  bool end_array() override {
    --depth_;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& token,
                   const Json::exception& error) override {
    if (!has_events_) return false;
    FailSyntax(file_.name(), token, error);
  }

 private:
  [[nodiscard]] bool InEvent(std::size_t depth) const {
    return depth_ == depth && keys_[1] == Key::kTraceEvents;
  }

  void Descend() {
    if (++depth_ > kDeepestNesting)
      FailNesting(file_.name(), keys_[1] == Key::kTraceEvents
                                    ? fmt::format("/traceEvents/{}", position_)
                                    : "a value");
    if (depth_ < keys_.size()) keys_.at(depth_) = Key::kOther;
  }

  bool Number(long double value) {
    const auto whole = static_cast<std::int64_t>(
        std::abs(value) < kLatestMicroseconds ? value : ProfilerEvent::kAbsent);
    if (depth_ == 1 && keys_[1] == Key::kDriverVersion) {
      result_.driver_version = static_cast<int>(std::clamp<std::int64_t>(whole, 0, INT32_MAX));
    } else if (InEvent(3)) {
      if (keys_[3] == Key::kStart) start_ = value;
      if (keys_[3] == Key::kDuration) duration_ = value;
      if (keys_[3] == Key::kThread) event_.thread = whole;
    } else if (InEvent(4) && keys_[3] == Key::kArguments) {
      if (keys_[4] >= Key::kFirstArgument)
        event_.*kArguments.at(static_cast<std::size_t>(keys_[4]) -
                              static_cast<std::size_t>(Key::kFirstArgument)) = whole;
    } else if (InEvent(5) && keys_[3] == Key::kArguments && axis_ < event_.shape.grid.size()) {
      if (keys_[4] == Key::kGrid) event_.shape.grid.at(axis_++) = static_cast<std::uint32_t>(whole);
      if (keys_[4] == Key::kBlock)
        event_.shape.block.at(axis_++) = static_cast<std::uint32_t>(whole);
    }
    return true;
  }

  Nanos Time(const std::optional<long double>& microseconds, const char* key) const {
    if (!microseconds || *microseconds < 0 || *microseconds > kLatestMicroseconds) {
      throw Error(
          fmt::format("{}: /traceEvents/{}/{} should be a number of microseconds, 0 or more",
                      file_.name(), position_, key));
    }
    return std::llroundl(*microseconds * 1000);
  }

  // Operators are most of a trace, and only the outermost are used. PyTorch writes each one before
  // those inside it.
  void AddOperator() {
    auto& [start, end] = last_operators_[event_.thread];
    const bool is_backward = event_.name.Has("autograd::engine");
    const bool is_inner = start <= event_.start && event_.end < end;
    if (!is_inner) std::tie(start, end) = std::pair(event_.start, event_.end);
    if (!is_inner || is_backward)
      result_.operators.push_back(
          {event_.name, event_.start, event_.end, event_.thread, is_backward});
  }

  void FinishEvent() {
    if (event_.category != Category::kOther && has_duration_) {
      // The profiler has a list of the runtime's functions, and calls any newer one this.
      if (is_runtime_call_ && name_ == "INVALID")
        name_ = RuntimeCallWithId(event_.callback_id).value_or(name_);
      event_.name = names_.Get(name_);
      event_.start = Time(start_, "ts");
      event_.end = event_.start + Time(duration_, "dur");
      event_.category == Category::kOperator ? AddOperator() : result_.events.push_back(event_);
    }
    ++position_;
  }

  InputFile& file_;
  ProfilerEvents result_;
  bool has_events_ = false;
  std::size_t depth_ = 0;
  std::array<Key, 5> keys_{};  // The last one at each depth.
  NameTable names_{[](std::string_view raw) { return std::string(raw); }};

  std::map<std::int64_t, std::pair<Nanos, Nanos>> last_operators_;  // By thread.
  std::size_t position_ = 0;
  ProfilerEvent event_;
  std::string name_;
  std::optional<long double> start_;
  std::optional<long double> duration_;
  bool has_duration_ = true;
  bool is_runtime_call_ = false;
  std::size_t axis_ = 0;
};

}  // namespace

std::optional<ProfilerEvents> ReadProfilerEvents(InputFile& file) {
  std::istream stream(&file);
  EventReader reader(file);
  Json::sax_parse(stream, &reader);
  return std::move(reader).Take();
}

}  // namespace gpuexpect::detail
