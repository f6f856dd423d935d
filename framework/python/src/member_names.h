// In Python, the member of an enum is the word that files use for it.
#pragma once

#include <stdexcept>
#include <string>

#include "trace/sighting.h"
#include "trace/words.h"

namespace gpuexpect::detail {

// Throws what Python gets as a ValueError.
template <typename Enum>
Enum MemberNamed(const std::string& word) {
  if (const std::optional<Enum> member = FromWord<Enum>(word)) return *member;
  std::string choices;
  for (const char* choice : WordsFor(Enum{})) choices.append(choices.empty() ? "" : ", ") += choice;
  throw std::invalid_argument("\"" + word + "\" is none of: " + choices);
}

}  // namespace gpuexpect::detail
