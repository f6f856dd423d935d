#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gpuexpect::detail {

// Reads source files as they are now, each once. A trace may come from anyone and a report go to
// anyone, so no other kind of file is read.
class SourceFiles {
 public:
  // Counts from 1, and expands tabs. Nothing if the file or the line is not here.
  std::optional<std::string> Line(const std::string& file, int number);
  // Without its indent, and empty if it is not here.
  std::string Statement(const std::string& file, int number);

 private:
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace gpuexpect::detail
