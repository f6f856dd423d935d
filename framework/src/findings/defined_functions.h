// Which functions the running program has, whether or not a test reaches them.
#pragma once

#include <gpuexpect/values.h>

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace gpuexpect::detail {

class DefinedFunctions {
 public:
  // Their functions count too. One that is not there has none.
  explicit DefinedFunctions(std::vector<std::filesystem::path> other_programs)
      : other_programs_(std::move(other_programs)) {}

  // Whether no function has that name in a chain. It is false unless the same search finds the
  // function of `present`, since symbols may be stripped. In Python it looks in that frame's file
  // only, and is false for a name from another.
  bool Lack(const std::string& function, const SourceLocation& present);

 private:
  bool HaveCompiled(const std::string& function);

  std::vector<std::filesystem::path> other_programs_;
  std::map<std::string, bool> answers_;
};

}  // namespace gpuexpect::detail
