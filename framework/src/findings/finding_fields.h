// What the file of known findings and an audit's results share.
#pragma once

#include <string>
#include <vector>

#include "support/json_file.h"

namespace gpuexpect::detail {

inline std::vector<std::string> ReadTexts(const Field& list) {
  std::vector<std::string> texts;
  for (const Field& item : list.Items()) texts.push_back(item.Text());
  return texts;
}

// The items of a list that may be left out.
inline std::vector<Field> ItemsUnder(const Field& object, const std::string& key) {
  return object.Has(key) ? object[key].Items() : std::vector<Field>();
}

inline std::vector<std::string> ReadChain(const Field& list) {
  if (list.Items().empty()) list.Fail(R"(is empty. For any chain, write ["*"])");
  return ReadTexts(list);
}

}  // namespace gpuexpect::detail
