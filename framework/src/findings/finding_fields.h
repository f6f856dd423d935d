// What the file of known findings and an audit's results share.
#pragma once

#include "findings/audit_findings.h"
#include "support/json_file.h"
#include "trace/words.h"

namespace gpuexpect::detail {

inline std::vector<std::string> ReadTexts(const Field& list) {
  std::vector<std::string> texts;
  for (const Field& item : list.Items()) texts.push_back(item.Text());
  return texts;
}

inline AuditFinding ReadFinding(const Field& field) {
  AuditFinding finding{MemberIn<AuditRule>(field["rule"]), field["call"].Text(),
                       ReadTexts(field["chain"])};
  if (finding.chain.empty()) field["chain"].Fail(R"(is empty. For any chain, write ["*"])");
  return finding;
}

inline nlohmann::ordered_json WriteFinding(const AuditFinding& finding) {
  return {{"rule", Word(finding.rule)}, {"call", finding.call}, {"chain", finding.chain}};
}

}  // namespace gpuexpect::detail
