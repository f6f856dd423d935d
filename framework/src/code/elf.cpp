#include "code/elf.h"

#include <algorithm>

namespace gpuexpect::detail {

std::string_view TextAt(std::string_view table, std::uint64_t offset) {
  const std::string_view rest = PartOf(table, offset, table.size());
  return rest.substr(0, rest.find('\0'));
}

ElfSection ElfFile::SectionAt(std::uint64_t number) const {
  return number < sections.size() ? sections[number] : ElfSection();
}

ElfSection ElfFile::SectionNamed(std::string_view name) const {
  const auto found = std::find_if(sections.begin(), sections.end(),
                                  [&](const ElfSection& section) { return section.name == name; });
  return found != sections.end() ? *found : ElfSection();
}

std::vector<ElfSymbol> ElfFile::Symbols(std::string_view table) const {
  const ElfSection entries = SectionNamed(table);
  const std::string_view names = SectionAt(entries.header.sh_link).contents;
  const std::string_view large_numbers = SectionNamed(".symtab_shndx").contents;
  std::vector<ElfSymbol> symbols(entries.contents.size() / sizeof(Elf64_Sym));
  for (std::size_t at = 0; at < symbols.size(); ++at) {
    const auto entry = RecordAt<Elf64_Sym>(entries.contents, at * sizeof(Elf64_Sym));
    symbols[at] = {TextAt(names, entry.st_name), entry,
                   entry.st_shndx == SHN_XINDEX
                       ? RecordAt<std::uint32_t>(large_numbers, at * sizeof(std::uint32_t))
                       : entry.st_shndx};
  }
  return symbols;
}

bool IsElf(std::string_view file) {
  return file.substr(0, SELFMAG) == ELFMAG && RecordAt<char>(file, EI_CLASS) == ELFCLASS64;
}

ElfFile ReadElf(std::string_view file) {
  ElfFile elf;
  if (!IsElf(file)) return elf;
  const Elf64_Ehdr& header = elf.header = RecordAt<Elf64_Ehdr>(file, 0);
  const std::string_view table =
      header.e_shoff != 0 ? PartOf(file, header.e_shoff, file.size()) : std::string_view();
  // Numbers that are too large for the header are in the first section's.
  const auto first = RecordAt<Elf64_Shdr>(table, 0);
  const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : first.sh_size;
  elf.sections.resize(std::min<std::uint64_t>(count, table.size() / sizeof(Elf64_Shdr)));
  elf.is_whole = elf.sections.size() == count && file.size() >= sizeof(Elf64_Ehdr);
  for (std::size_t at = 0; at < elf.sections.size(); ++at) {
    ElfSection& section = elf.sections[at];
    section.header = RecordAt<Elf64_Shdr>(table, at * sizeof(Elf64_Shdr));
    section.contents = PartOf(file, section.header.sh_offset, section.header.sh_size);
    // NVIDIA has types of its own for sections that take no room in the file.
    if (section.header.sh_type != SHT_NULL && section.header.sh_type < SHT_NOBITS)
      elf.is_whole &= section.contents.size() == section.header.sh_size;
  }
  const std::string_view names =
      elf.SectionAt(header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx).contents;
  for (ElfSection& section : elf.sections) section.name = TextAt(names, section.header.sh_name);
  return elf;
}

}  // namespace gpuexpect::detail
