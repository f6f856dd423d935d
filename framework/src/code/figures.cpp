#include "code/figures.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <sstream>
#include <tuple>

#include "support/json_file.h"

namespace gpuexpect::detail {

void CodeFigures::Include(const CodeFigures& other) {
  for (const CodeFigure figure : Members<CodeFigure>()) {
    std::uint32_t& value = (*this)[figure];
    value = IsResource(figure) || IsRoutine(figure) ? std::max(value, other[figure])
                                                    : value + other[figure];
  }
}

std::vector<CodeFigure> DifferingFigures(const CodeFigures& a, const CodeFigures& b) {
  const auto distance = [&](CodeFigure figure) {
    return std::max(a[figure], b[figure]) - std::min(a[figure], b[figure]);
  };
  CodeFigures slack;
  slack[CodeFigure::kRegisters] = 2;
  slack[CodeFigure::kInstructions] = 4 + (a[CodeFigure::kInstructions] / 50);
  std::vector<CodeFigure> figures;
  for (const CodeFigure figure : Members<CodeFigure>()) {
    if (distance(figure) > slack[figure]) figures.push_back(figure);
  }
  // These mostly follow from the others.
  const auto is_lesser = [](CodeFigure figure) {
    return figure <= CodeFigure::kInstructions || figure == CodeFigure::kBranches ||
           figure == CodeFigure::kReadOnlyLoads || figure == CodeFigure::kPlainLoads;
  };
  std::stable_sort(figures.begin(), figures.end(), [&](CodeFigure x, CodeFigure y) {
    return std::tuple(IsRoutine(x), !is_lesser(x), distance(x)) >
           std::tuple(IsRoutine(y), !is_lesser(y), distance(y));
  });
  return figures;
}

std::string FiguresText(const CodeFigures& figures) {
  std::string text;
  for (const CodeFigure figure : Members<CodeFigure>()) {
    if (figures[figure] != 0)
      text += fmt::format("{}{}={}", text.empty() ? "" : " ", Word(figure), figures[figure]);
  }
  return text;
}

CodeFigures ReadCodeFigures(const std::string& text, const Field& place) {
  CodeFigures figures;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    const std::optional<CodeFigure> figure = FromWord<CodeFigure>(word.substr(0, equals));
    const char* end = word.data() + word.size();
    std::from_chars_result read{nullptr, {}};
    if (figure && equals != std::string::npos)
      read = std::from_chars(word.data() + equals + 1, end, figures[*figure]);
    if (read.ptr != end || read.ec != std::errc())
      place.Fail(fmt::format("has \"{}\", which is no count such as loads_4=2", Excerpt(word)));
  }
  return figures;
}

}  // namespace gpuexpect::detail
