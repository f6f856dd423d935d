// GCC gives a function with internal linkage, such as a lambda, no mangled name in its debug
// information. So where one is inlined, libbacktrace has only "Finish" or "operator()" for it. This
// finds the namespaces, classes and functions around it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "capture/host/dwarf.h"

namespace gpuexpect::detail {

class FunctionScopes {
 public:
  explicit FunctionScopes(const std::string& path) : file_(path) {}

  // The `count` functions at that address of the file, innermost first, as the demangler would
  // write them, but without their parameters. One whose scopes are not known is empty, and the list
  // is if the file does not have so many there.
  std::vector<std::string> FunctionsAt(std::uint64_t address, std::size_t count);

 private:
  std::vector<DwarfUnit>& Units();
  const DwarfUnit& Read(DwarfUnit& unit);
  // With the names of the entries that it defines or copies, and the parent of the first of them.
  std::optional<DwarfEntry> DeclarationOf(std::uint64_t offset);
  std::string NameOf(std::uint64_t function);

  DwarfFile file_;
  std::optional<std::vector<DwarfUnit>> units_;
};

}  // namespace gpuexpect::detail
