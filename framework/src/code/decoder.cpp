#include "code/decoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "code/instructions.h"
#include "code/tools.h"
#include "support/output_file.h"
#include "support/parallel.h"
#include "support/scratch_folder.h"

namespace gpuexpect::detail {

void Decoder::Decode(int compute_capability, const FormSamples& samples, InstructionSet& set) {
  if (compute_capability < kOldestComputeCapability) {
    set.failure =
        fmt::format("gpuexpect reads only code for sm_{} and later", kOldestComputeCapability);
    return;
  }
  std::string bytes;
  for (const auto& [form, two] : samples)
    bytes.append(reinterpret_cast<const char*>(two.data()), sizeof(two));
  const ScratchFolder folder;
  WriteWholeFile(folder.path() / "forms", bytes);
  // With the "a" it knows the instructions of that one architecture too.
  const std::string architecture =
      fmt::format("SM{}{}", compute_capability, compute_capability >= 90 ? "a" : "");
  const ToolResult listing =
      RunCudaTool({"nvdisasm", "--binary", architecture, "--no-dataflow", "--print-raw", "forms"},
                  folder.path());
  std::vector<std::vector<CodeFigure>> decoded;
  std::istringstream lines(listing.output);
  for (std::string line; std::getline(lines, line);) {
    if (const auto one = InstructionOnLine(line)) decoded.push_back(FiguresOfOpcode(one->opcode));
  }
  if (listing.has_failed || decoded.size() != 2 * samples.size()) {
    set.failure =
        fmt::format("the code is damaged, or is for a GPU that this nvdisasm does not know ({})",
                    listing.Complaint());
    return;
  }
  auto next = decoded.begin();
  for (const auto& entry : samples) {
    if (next[0] != next[1]) set.failure = "its instructions are not encoded as gpuexpect expects";
    set.forms[entry.first] = *next;
    next += 2;
  }
}

void Decoder::Learn(const std::vector<const CubinFunctions*>& cubins) {
  std::map<int, FormSamples> unknown;
  for (const CubinFunctions* cubin : cubins) {
    const InstructionSet& set = sets_[cubin->compute_capability];
    for (const auto& [form, two] : cubin->samples) {
      if (set.failure || set.forms.count(form) != 0) continue;
      unknown[cubin->compute_capability].try_emplace(form, two).first->second[1] = two[1];
    }
  }
  ForEachInParallel(unknown.size(), [&](std::size_t at) {
    const auto& [capability, samples] =
        *std::next(unknown.begin(), static_cast<std::ptrdiff_t>(at));
    Decode(capability, samples, sets_.at(capability));
  });
}

std::optional<std::string> Decoder::WhyNotDecoded(const CubinFunctions& cubin) const {
  return sets_.at(cubin.compute_capability).failure;
}

CodeFigures Decoder::FiguresOf(const DeviceFunction& function, const CubinFunctions& cubin) const {
  const InstructionSet& set = sets_.at(cubin.compute_capability);
  CodeFigures figures = function.figures;
  for (const auto& [form, count] : function.forms) {
    for (const CodeFigure figure : set.forms.at(form)) figures[figure] += count;
  }
  // sinf and cosf are inlined. For a huge argument, each converts to double, multiplies and
  // converts back, which is no double precision of the user's.
  constexpr std::uint32_t kDoublesOfASine = 3;
  std::uint32_t& sines = figures[CodeFigure::kSineOrCosine];
  std::uint32_t& doubles = figures[CodeFigure::kDoublePrecision];
  if (!cubin.has_sine_table) sines = 0;
  doubles -= std::min(doubles, kDoublesOfASine * sines);
  sines = std::min(sines, 1U);
  return figures;
}

}  // namespace gpuexpect::detail
