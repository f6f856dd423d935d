#include "formats/byte_set_text.h"

#include <iterator>
#include <utility>

namespace gpuexpect::detail {

std::string ByteSetText(const ByteSet& set) {
  std::string text = "[";
  std::uint64_t end = 0;
  for (const ByteRun& run : set) {
    fmt::format_to(std::back_inserter(text), "{},{},{},{},",
                   run.start - std::exchange(end, run.End()), run.length, run.stride, run.count);
  }
  text.back() = ']';
  return text;
}

ByteSet ReadByteSet(const Field& list) {
  constexpr std::size_t kNumbersInARun = 4;
  const std::vector<Field> numbers = list.Items();
  if (numbers.empty() || numbers.size() % kNumbersInARun != 0)
    list.Fail("needs one run or more, with four numbers for each");
  ByteSet set;
  set.reserve(numbers.size() / kNumbersInARun);
  for (auto number = numbers.begin(); number != numbers.end(); number += kNumbersInARun) {
    const ByteRun run{(set.empty() ? 0 : set.back().End()) + number[0].Whole(kLastAddress),
                      number[1].Whole(kLastAddress), number[2].Whole(kLastAddress),
                      number[3].Whole(kLastAddress)};
    if (run.length == 0 || run.count == 0) number->Fail("begins a run with no bytes");
    if (run.count == 1 ? run.stride != 0 : run.stride <= run.length)
      number[2].Fail("must be more than the length, or 0 if the count is 1");
    if ((run.count > 1 && run.stride > kLastAddress / run.count) || run.End() > kLastAddress)
      number->Fail("begins a run that goes beyond the last address");
    set.push_back(run);
  }
  return set;
}

}  // namespace gpuexpect::detail
