#include "report/text/code_phrases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cstdlib>

#include "code/occupancy.h"
#include "report/markup.h"
#include "report/text/phrases.h"

namespace gpuexpect::detail {
namespace {

// In the singular. A routine's has its article.
constexpr std::array<const char*, kCodeFigureCount> kNounsOfCode{"register",
                                                                 "byte of stack",
                                                                 "byte of shared memory",
                                                                 "thread in its launch bounds",
                                                                 "instruction",
                                                                 "1-byte load",
                                                                 "2-byte load",
                                                                 "4-byte load",
                                                                 "8-byte load",
                                                                 "16-byte load",
                                                                 "32-byte load",
                                                                 "1-byte store",
                                                                 "2-byte store",
                                                                 "4-byte store",
                                                                 "8-byte store",
                                                                 "16-byte store",
                                                                 "32-byte store",
                                                                 "read-only load",
                                                                 "plain load",
                                                                 "local memory access",
                                                                 "shared memory access",
                                                                 "atomic",
                                                                 "barrier",
                                                                 "branch",
                                                                 "call",
                                                                 "special function",
                                                                 "integer division",
                                                                 "double-precision instruction",
                                                                 "tensor-core instruction",
                                                                 "asynchronous copy",
                                                                 "TMA instruction",
                                                                 "a 16-bit division",
                                                                 "a 64-bit division",
                                                                 "a precise division",
                                                                 "a double-precision division",
                                                                 "a precise square root",
                                                                 "a double-precision square root",
                                                                 "a precise sine or cosine",
                                                                 "a routine of the math library"};

std::string NounOfCode(CodeFigure figure, std::int64_t count = 2) {
  std::string noun = kNounsOfCode.at(static_cast<std::size_t>(figure));
  if (count == 1 || IsRoutine(figure)) return noun;
  if (IsResource(figure)) return noun.insert(std::min(noun.size(), noun.find(' ')), "s");
  if (noun.back() == 'y') return noun.replace(noun.size() - 1, 1, "ies");
  return noun + (noun.back() == 's' || noun.back() == 'h' ? "es" : "s");
}

}  // namespace

std::string LossPhrase(const CodeLoss& loss, const CodeFigures& before, const CodeFigures& now,
                       int compute_capability) {
  const std::string noun = NounOfCode(loss.figure);
  switch (loss.kind) {
    case LossKind::kLostUnits:
      return fmt::format("it has lost its {}", noun);
    case LossKind::kNarrowerAccesses:
      if (now[loss.shown_by] <= before[loss.shown_by])
        return fmt::format("it has lost its {}, and is left with {}", noun,
                           NounOfCode(loss.shown_by));
      return fmt::format("{}its {} became {}", now[loss.figure] > 0 ? "some of " : "", noun,
                         NounOfCode(loss.shown_by));
    case LossKind::kDoublePrecision:
      return "it has gained double precision";
    case LossKind::kSlowRoutines:
      return "it has gained " + noun;
    case LossKind::kLocalMemory:
      return before[loss.figure] > 0 ? "it uses more local memory"
                                     : "it has begun to use local memory";
    case LossKind::kOccupancy:
      break;
  }
  return fmt::format("it takes more {}, so {} of its warps fit on a multiprocessor instead of {}",
                     loss.figure == CodeFigure::kRegisters ? "registers" : "shared memory",
                     ResidentWarps(now, compute_capability).value_or(0),
                     ResidentWarps(before, compute_capability).value_or(0));
}

std::string CountsOfLoss(const CodeLoss& loss, const CodeFigures& before, const CodeFigures& now) {
  std::vector<CodeFigure> figures{loss.figure};
  if (loss.shown_by != loss.figure) figures.push_back(loss.shown_by);
  if (IsRoutine(loss.figure)) figures = {CodeFigure::kInstructions};
  if (IsRoutine(loss.figure) && now[CodeFigure::kCalls] > before[CodeFigure::kCalls])
    figures.insert(figures.begin(), CodeFigure::kCalls);
  std::vector<std::string> counts;
  counts.reserve(figures.size());
  for (const CodeFigure figure : figures)
    counts.push_back(fmt::format("{} {} -> {}", NounOfCode(figure), before[figure], now[figure]));
  return fmt::to_string(fmt::join(counts, ", "));
}

const char* RemedyFor(LossKind kind) {
  constexpr std::array kRemedies{
      "Look for a condition on __CUDA_ARCH__, an alignment or a type that now selects a fallback.",
      "Copy whole aligned vectors to local variables, and keep const and __restrict__ on the "
      "pointers.",
      "Write 1.0f and fabsf, and not 1.0 and their double forms. printf converts to double too.",
      "Use 32-bit indices, divide outside the loop, or call rsqrtf, __fdividef or __sinf.",
      "Index arrays only by constants, keep fewer values alive, or loosen __launch_bounds__.",
      "Keep fewer values alive, use less shared memory, or give the kernel __launch_bounds__."};
  return kRemedies.at(static_cast<std::size_t>(kind));
}

std::string DifferencesPhrase(const std::vector<CodeFigure>& figures, const CodeFigures& before,
                              const CodeFigures& now) {
  constexpr std::size_t kMostNamed = 2;
  std::vector<std::string> parts;
  for (const CodeFigure figure : figures) {
    if (parts.size() == kMostNamed) break;
    const std::int64_t growth = std::int64_t{now[figure]} - before[figure];
    const std::string noun = NounOfCode(figure, std::abs(growth));
    parts.push_back(IsRoutine(figure) ? (growth > 0 ? "gained " : "lost ") + noun
                                      : fmt::format("{} {} {}", std::abs(growth),
                                                    growth > 0 ? "more" : "fewer", noun));
  }
  return "it has " + Listed(parts);
}

std::string CostsPhrase(const CodeFigures& kernel) {
  std::vector<std::string> parts;
  for (const CodeFigure figure : {CodeFigure::kStackBytes, CodeFigure::kDoublePrecision}) {
    if (kernel[figure] > 0)
      parts.push_back(fmt::format("{} {}", kernel[figure], NounOfCode(figure, kernel[figure])));
  }
  return parts.empty() ? "" : "it has " + Listed(parts);
}

std::string AtSourceLine(const SourceLine& line) {
  return line.file.empty() ? "" : fmt::format(" at {}:{}", OneLine(line.file), line.line);
}

std::string ReasonPhrase(const CodeReason& reason) {
  if (reason.is_same)
    return "its machine code and launch shape are the same, so look at its arguments and data";
  if (reason.loss)
    return LossPhrase(*reason.loss, reason.before, reason.now, 0) + AtSourceLine(reason.line);
  if (reason.grown.empty())
    return "its machine code has no more instructions of any kind, so look at its loop bounds, "
           "launch shape and data";
  return DifferencesPhrase({reason.grown.front()}, reason.before, reason.now) +
         AtSourceLine(reason.line);
}

}  // namespace gpuexpect::detail
