// The sections and symbols of a 64-bit ELF file, for the host or for a GPU. Nothing here reads
// outside the file, whatever its bytes are.
#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace gpuexpect::detail {

// As much of it as there is.
inline std::string_view PartOf(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

// All zeros if it does not fit.
template <typename Record>
Record RecordAt(std::string_view bytes, std::uint64_t offset) {
  Record record{};
  const std::string_view part = PartOf(bytes, offset, sizeof(Record));
  if (part.size() == sizeof(Record)) std::memcpy(&record, part.data(), part.size());
  return record;
}

// Up to its zero byte.
std::string_view TextAt(std::string_view table, std::uint64_t offset);

// Both point into the file.
struct ElfSection {
  std::string_view name;
  std::string_view contents;
  Elf64_Shdr header{};
};

struct ElfSymbol {
  std::string_view name;
  Elf64_Sym entry{};
  std::uint32_t section = 0;  // Its number, which can be too large for `entry`.

  [[nodiscard]] bool IsFunction() const { return ELF64_ST_TYPE(entry.st_info) == STT_FUNC; }
};

struct ElfFile {
  Elf64_Ehdr header{};
  std::vector<ElfSection> sections;
  bool is_whole = false;  // It is such a file, and all its sections lie within it.

  // Each gives an empty section if there is no such one.
  [[nodiscard]] ElfSection SectionAt(std::uint64_t number) const;
  [[nodiscard]] ElfSection SectionNamed(std::string_view name) const;
  // In their order, in ".symtab" or ".dynsym".
  [[nodiscard]] std::vector<ElfSymbol> Symbols(std::string_view table = ".symtab") const;
};

bool IsElf(std::string_view file);
ElfFile ReadElf(std::string_view file);

}  // namespace gpuexpect::detail
