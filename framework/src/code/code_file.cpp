#include "code/code_file.h"

#include <sstream>

#include "support/json_file.h"
#include "support/output_file.h"

namespace gpuexpect::detail {
namespace {

constexpr const char* kCodeFormat = "gpuexpect code";
constexpr int kCodeVersion = 1;

// An overloaded kernel has its parameters after this.
constexpr std::string_view kBeforeParameters = " with ";

// A line is "sm_80 sm_86: registers=32 instructions=120".
void ReadKernelLine(const std::string& label, const Field& line, CompiledCode& code) {
  const std::string& text = line.Text();
  const std::size_t colon = text.find(':');
  const std::size_t with = label.find(std::string(kBeforeParameters) + "(");
  CompiledKernel kernel{
      label.substr(0, with),
      with == std::string::npos ? "" : label.substr(with + kBeforeParameters.size()),
      "",
      {}};
  std::istringstream architectures(colon == std::string::npos ? "" : text.substr(0, colon));
  if (colon != std::string::npos) kernel.figures = ReadCodeFigures(text.substr(colon + 1), line);
  bool is_valid = false;
  while (architectures >> kernel.architecture &&
         (is_valid = ComputeCapabilityIn(kernel.architecture) > 0))
    code.kernels.push_back(kernel);
  if (!is_valid) line.Fail("does not begin with its architectures, such as \"sm_80 sm_90:\"");
}

}  // namespace

CompiledCode LoadCodeBaseline(const std::filesystem::path& path) try {
  InputFile input(path, kLargestCodeBaseline);
  const JsonFile file(input, kCodeFormat, kCodeVersion);
  const Field root = file.Root();
  root.AllowOnly({"format", "version", "compilers", "kernels"});
  CompiledCode code;
  for (const auto& [architecture, compilers] : root["compilers"].Members()) {
    for (const Field& compiler : compilers.Items())
      code.compilers[architecture].insert(compiler.Text());
  }
  for (const auto& [label, lines] : root["kernels"].Members()) {
    for (const Field& line : lines.Items()) ReadKernelLine(label, line, code);
  }
  if (code.kernels.empty()) root["kernels"].Fail("is empty");
  code.Sort();
  return code;
} catch (const std::bad_alloc&) {
  FailForLackOfMemory(path);
}

void SaveCodeBaseline(const CompiledCode& code, const std::filesystem::path& path) {
  // Architectures with the same figures share a line.
  using Lines = std::vector<std::pair<std::string, CodeFigures>>;
  std::map<std::string, Lines> kernels;
  for (const CompiledKernel& kernel : code.kernels) {
    const std::string with(kernel.parameters.empty() ? "" : kBeforeParameters);
    Lines& lines = kernels[kernel.name + with + kernel.parameters];
    const auto same = std::find_if(lines.begin(), lines.end(),
                                   [&](const auto& line) { return line.second == kernel.figures; });
    if (same == lines.end()) {
      lines.emplace_back(kernel.architecture, kernel.figures);
    } else {
      same->first += " " + kernel.architecture;
    }
  }
  std::map<std::string, std::vector<std::string>> texts;
  for (const auto& [label, lines] : kernels) {
    for (const auto& [architectures, figures] : lines)
      texts[label].push_back(architectures + ": " + FiguresText(figures));
  }
  const nlohmann::ordered_json root{{"format", kCodeFormat},
                                    {"version", kCodeVersion},
                                    {"compilers", code.compilers},
                                    {"kernels", texts}};
  WriteWholeFile(path, JsonText(root, 2) + "\n", &LoadCodeBaseline);
}

CompiledCode KeepingOtherArchitectures(CompiledCode now, const CompiledCode& stored) {
  std::set<int> replaced;
  for (const CompiledKernel& kernel : now.kernels)
    replaced.insert(ComputeCapabilityIn(kernel.architecture));
  const auto stays = [&](const std::string& architecture) {
    return replaced.count(ComputeCapabilityIn(architecture)) == 0;
  };
  for (const CompiledKernel& kernel : stored.kernels) {
    if (stays(kernel.architecture)) now.kernels.push_back(kernel);
  }
  for (const auto& entry : stored.compilers) {
    if (stays(entry.first)) now.compilers.insert(entry);
  }
  now.Sort();
  return now;
}

}  // namespace gpuexpect::detail
