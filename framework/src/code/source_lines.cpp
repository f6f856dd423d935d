#include "code/source_lines.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <set>
#include <utility>

#include "code/instructions.h"
#include "code/tools.h"
#include "support/parallel.h"
#include "support/prefixes.h"
#include "trace/libraries.h"

namespace gpuexpect::detail {
namespace {

using FileAndNumber = std::pair<std::string_view, int>;

// Such as `//## File "a.h", line 7 inlined at "a.cu", line 11`. The caller has the next comment.
std::optional<FileAndNumber> PlaceOnLine(std::string_view line) {
  constexpr std::string_view kBefore = "//## File \"";
  constexpr std::string_view kBetween = "\", line ";
  const std::size_t start = line.find(kBefore);
  const std::size_t end = line.find(kBetween, start);
  if (end == std::string_view::npos || end < start + kBefore.size()) return std::nullopt;
  FileAndNumber place{line.substr(start + kBefore.size(), end - start - kBefore.size()), 0};
  std::from_chars(line.data() + end + kBetween.size(), line.data() + line.size(), place.second);
  return place;
}

// nvcc names its own headers by way of its folder of programs.
bool IsOfCuda(std::string_view file) {
  return IsToolchainHeader(file) || IsCcclHeader(file) || Contains(file, "/bin/../");
}

bool CountsAs(const ListedInstruction& instruction, CodeFigure figure) {
  const std::vector<CodeFigure> figures = FiguresOfOpcode(instruction.opcode);
  return RoutineNamed(instruction.callee) == figure ||
         std::count(figures.begin(), figures.end(), figure) != 0;
}

class LineCounter {
 public:
  explicit LineCounter(CodeFigure figure) : figure_(figure) {}

  // From the label of its section on.
  void AddFunction(std::string_view listing) {
    FileAndNumber place;
    bool has_users_line = false;  // Among the comments since the last instruction.
    bool is_in_routine = false;
    while (!listing.empty() && !StartsWith(listing, "//---")) {
      const std::string_view line = listing.substr(0, listing.find('\n'));
      listing.remove_prefix(std::min(listing.size(), line.size() + 1));
      if (StartsWith(line, "$")) {
        is_in_routine = RoutineNamed(line.substr(line.rfind('$') + 1)).has_value();
      } else if (const std::optional<FileAndNumber> next = PlaceOnLine(line)) {
        if (!has_users_line) place = *next;
        has_users_line |= !IsOfCuda(next->first);
      } else if (const std::optional<ListedInstruction> instruction = InstructionOnLine(line)) {
        has_users_line = false;
        if (first_.second == 0) first_ = place;
        if (!is_in_routine && place.second > 0 && CountsAs(*instruction, figure_)) ++counts_[place];
      }
    }
  }

  [[nodiscard]] FileAndNumber Likeliest(std::uint32_t earlier) const {
    std::int64_t gained = -std::int64_t{earlier};
    for (const auto& [place, count] : counts_) gained += count;
    const auto nearest =
        std::min_element(counts_.begin(), counts_.end(), [&](const auto& a, const auto& b) {
          return std::pair(std::abs(a.second - gained), -a.second) <
                 std::pair(std::abs(b.second - gained), -b.second);
        });
    return nearest != counts_.end() ? nearest->first : first_;
  }

 private:
  CodeFigure figure_;
  FileAndNumber first_;
  std::map<FileAndNumber, int> counts_;
};

}  // namespace

SourceLine LineInListing(std::string_view listing, const LineQuestion& question) {
  const CodeOrigin& kernel = *question.kernel;
  LineCounter counter(question.figure);
  const auto add = [&](const std::string& symbol) {
    const std::size_t start = listing.find("\n.text." + symbol + ":");
    if (start != std::string_view::npos) counter.AddFunction(listing.substr(start));
  };
  add(kernel.kernel);
  for (const auto& [symbol, number] : kernel.functions) {
    if (symbol != kernel.kernel) add(symbol);
  }
  const auto [file, line] = counter.Likeliest(question.earlier);
  if (line <= 0) return {};
  std::error_code no_directory;
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  const std::filesystem::path relative =
      path.lexically_relative(std::filesystem::current_path(no_directory));
  return {relative.empty() || *relative.begin() == ".." ? path : relative, line};
}

void FindLines(const std::vector<LineQuestion>& questions) {
  std::map<std::filesystem::path, std::vector<LineQuestion>> by_cubin;
  for (const LineQuestion& question : questions) {
    if (!question.kernel->cubin.empty()) by_cubin[question.kernel->cubin].push_back(question);
  }
  ForEachInParallel(by_cubin.size(), [&](std::size_t at) {
    const auto& [cubin, its] = *std::next(by_cubin.begin(), static_cast<std::ptrdiff_t>(at));
    std::set<std::uint32_t> symbols;
    for (const LineQuestion& question : its) {
      for (const auto& [symbol, number] : question.kernel->functions) symbols.insert(number);
    }
    const std::string listing =
        RunCudaTool({"nvdisasm", "--print-code", "--no-dataflow", "--print-line-info-inline",
                     "--cuda-function-index", fmt::to_string(fmt::join(symbols, ",")), cubin})
            .output;
    for (const LineQuestion& question : its) *question.answer = LineInListing(listing, question);
  });
}

}  // namespace gpuexpect::detail
