#include "report/code_report.h"
#include "report/text/code_phrases.h"
#include "support/json_file.h"

namespace gpuexpect::detail {
namespace {

nlohmann::ordered_json CompiledKernelJson(const CompiledKernel* kernel) {
  if (kernel == nullptr) return nullptr;
  nlohmann::ordered_json object{{"name", kernel->name + kernel->parameters},
                                {"architecture", kernel->architecture}};
  for (const CodeFigure figure : Members<CodeFigure>()) {
    if (kernel->figures[figure] != 0) object[std::string(Word(figure))] = kernel->figures[figure];
  }
  return object;
}

nlohmann::ordered_json KernelPairsJson(const std::vector<KernelPair>& pairs) {
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const auto& [before, now] : pairs)
    list.push_back({{"old", CompiledKernelJson(before)}, {"new", CompiledKernelJson(now)}});
  return list;
}

}  // namespace

std::string CodeJson(const CodeReport& report) {
  const CodeChanges& changes = report.changes;
  nlohmann::ordered_json root{{"format", "gpuexpect code result"},
                              {"version", 1},
                              {"against", report.against},
                              {"kernels", changes.kernels},
                              {"architectures", changes.architectures},
                              {"new_architectures", changes.new_architectures},
                              {"old_compilers", changes.earlier_compilers},
                              {"new_compilers", changes.compilers},
                              {"cannot_judge", changes.unjudged},
                              {"losses", nlohmann::ordered_json::array()},
                              {"changes", nlohmann::ordered_json::array()}};
  for (const LossRow& row : changes.losses) {
    const auto& [before, now] = row.pairs.front();
    root["losses"].push_back({{"loss", Word(row.loss.kind)},
                              {"figure", Word(row.loss.figure)},
                              {"kernel", TemplateNameOf(*now)},
                              {"text", LossPhrase(row.loss, before->figures, now->figures,
                                                  ComputeCapabilityIn(now->architecture))},
                              {"file", row.line.file},
                              {"line", row.line.line},
                              {"remedy", RemedyFor(row.loss.kind)},
                              {"instances", KernelPairsJson(row.pairs)}});
  }
  for (const ChangeRow& row : changes.others)
    root["changes"].push_back(
        {{"change", Word(row.kind)}, {"instances", KernelPairsJson(row.pairs)}});
  return JsonText(root, 2) + "\n";
}

}  // namespace gpuexpect::detail
