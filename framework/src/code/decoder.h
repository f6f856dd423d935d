// Asks nvdisasm what each form of instruction is.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "code/functions.h"

namespace gpuexpect::detail {

class Decoder {
 public:
  // Runs nvdisasm once for each compute capability that has a form it does not know yet. Throws
  // CannotJudge if that is not installed.
  void Learn(const std::vector<const CubinFunctions*>& cubins);

  // These two are for a cubin that it has learned.
  [[nodiscard]] std::optional<std::string> WhyNotDecoded(const CubinFunctions& cubin) const;
  // Without the functions that it calls.
  [[nodiscard]] CodeFigures FiguresOf(const DeviceFunction& function,
                                      const CubinFunctions& cubin) const;

 private:
  struct InstructionSet {
    std::unordered_map<InstructionForm, std::vector<CodeFigure>> forms;
    std::optional<std::string> failure;
  };

  static void Decode(int compute_capability, const FormSamples& samples, InstructionSet& set);

  std::map<int, InstructionSet> sets_;  // By compute capability.
};

}  // namespace gpuexpect::detail
