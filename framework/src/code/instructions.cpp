#include "code/instructions.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// The names are those of the instruction set reference in NVIDIA's "CUDA Binary Utilities".
constexpr std::array kKindsOfInstruction{
    std::pair{CodeFigure::kLocalAccesses, " LDL STL "},
    std::pair{CodeFigure::kSharedAccesses, " LDS LDSM STS STSM "},
    std::pair{CodeFigure::kAtomics, " ATOM ATOMG ATOMS RED REDG "},
    std::pair{CodeFigure::kBarriers, " BAR "},
    std::pair{CodeFigure::kBranches, " BRA BRX BRXU JMP JMX JMXU "},
    std::pair{CodeFigure::kCalls, " CALL "},
    std::pair{CodeFigure::kSpecialFunctions, " MUFU "},
    std::pair{CodeFigure::kDoublePrecision, " DADD DFMA DMMA DMNMX DMUL DSETP "},
    std::pair{CodeFigure::kAsyncCopies, " LDGSTS "},
    std::pair{CodeFigure::kTma, " UBLKCP UBLKRED UTMALDG UTMAREDG UTMASTG "}};

class Opcode {
 public:
  explicit Opcode(std::string_view text)
      : name_(text.substr(0, text.find('.'))),
        modifiers_(std::string(text.substr(name_.size())) + ".") {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool Has(const std::string& modifier) const {
    return Contains(modifiers_, "." + modifier + ".");
  }

  // How many times one byte has to be doubled to give the width of its access.
  [[nodiscard]] unsigned Doublings() const {
    constexpr unsigned kOfAWord = 2;
    unsigned doublings = 0;
    for (const std::string bits : {"8", "16", "32", "64", "128", "256"}) {
      if (Has(bits) || Has("U" + bits) || Has("S" + bits)) return doublings;
      ++doublings;
    }
    return kOfAWord;
  }

 private:
  std::string name_;
  std::string modifiers_;
};

}  // namespace

// Such as "  /*0060*/  @!P0 CALL.REL.NOINC `($__internal_1_$__cuda_sm20_div_s64) ;".
std::optional<ListedInstruction> InstructionOnLine(std::string_view line) {
  const auto next_word = [&line] {
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t{")));
    const std::string_view word = line.substr(0, line.find_first_of(" \t;"));
    line.remove_prefix(word.size());
    return word;
  };
  if (!StartsWith(next_word(), "/*")) return std::nullopt;
  ListedInstruction instruction{next_word(), ""};
  if (StartsWith(instruction.opcode, "@")) instruction.opcode = next_word();
  if (instruction.opcode.empty()) return std::nullopt;
  if (StartsWith(instruction.opcode, "CALL")) {
    const std::string_view target = line.substr(0, line.rfind(')'));
    instruction.callee = target.substr(target.find_last_of("$(") + 1);
  }
  return instruction;
}

std::vector<CodeFigure> FiguresOfOpcode(std::string_view opcode) {
  const Opcode one(opcode);
  const std::string& name = one.name();
  if (name == "NOP") return {};
  std::vector<CodeFigure> figures{CodeFigure::kInstructions};
  const auto add_if = [&](bool holds, CodeFigure figure) {
    if (holds) figures.push_back(figure);
  };
  for (const auto& [figure, names] : kKindsOfInstruction)
    add_if(Contains(names, " " + name + " "), figure);
  add_if(name == "LDG" || name == "LD" || name == "LDGSTS",
         Widened(CodeFigure::kLoads1, one.Doublings()));
  add_if(name == "STG" || name == "ST", Widened(CodeFigure::kStores1, one.Doublings()));
  // One with a hint for the cache, such as that of __ldcs, is neither.
  add_if((name == "LDG" || name == "LD") &&
             (one.Has("CONSTANT") || !ContainsAny(opcode, {".EF", ".EL", ".LU", ".NA"})),
         one.Has("CONSTANT") ? CodeFigure::kReadOnlyLoads : CodeFigure::kPlainLoads);
  add_if(EndsWith(name, "MMA"), CodeFigure::kTensorCore);
  add_if(one.Has("F64") || one.Has("RCP64H") || one.Has("RSQ64H"), CodeFigure::kDoublePrecision);
  // An integer division begins with the divisor's reciprocal, for which it is rounded up.
  add_if(EndsWith(name, "I2F") && one.Has("RP"), CodeFigure::kIntegerDivisions);
  // sinf and cosf reduce a large argument in this way, which the decoder makes sure of.
  add_if(name == "I2F" && one.Has("F64") && one.Has("S64"), CodeFigure::kSineOrCosine);
  return figures;
}

// Such as "__cuda_sm3x_div_rn_noftz_f32_slowpath" and "__internal_accurate_pow".
std::optional<CodeFigure> RoutineNamed(std::string_view symbol) {
  if (StartsWith(symbol, "__internal_")) return CodeFigure::kMathRoutine;
  if (!IsCompilerRoutine(symbol)) return std::nullopt;
  const bool is_double = ContainsAny(symbol, {"f64", "_dbl", "_dsqrt"});
  if (Contains(symbol, "sqrt"))
    return is_double ? CodeFigure::kDoubleSquareRoot : CodeFigure::kFloatSquareRoot;
  if (!ContainsAny(symbol, {"_div_", "_rem_", "rcp_"})) return std::nullopt;
  if (ContainsAny(symbol, {"_s16", "_u16"})) return CodeFigure::kDivision16;
  if (ContainsAny(symbol, {"_s64", "_u64"})) return CodeFigure::kDivision64;
  return is_double ? CodeFigure::kDoubleDivision : CodeFigure::kFloatDivision;
}

}  // namespace gpuexpect::detail
