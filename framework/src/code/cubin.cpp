#include "code/cubin.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <numeric>
#include <set>

#include "support/prefixes.h"
#include "trace/cuda_calls.h"

namespace gpuexpect::detail {
namespace {

std::string_view Part(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

// All zeros if it does not fit.
template <typename Record>
Record RecordAt(std::string_view bytes, std::uint64_t offset) {
  Record record{};
  const std::string_view part = Part(bytes, offset, sizeof(Record));
  if (part.size() == sizeof(Record)) std::memcpy(&record, part.data(), part.size());
  return record;
}

std::string_view TextAt(std::string_view table, std::uint64_t offset) {
  const std::string_view rest = Part(table, offset, table.size());
  return rest.substr(0, rest.find('\0'));
}

using Sections = std::vector<std::pair<std::string_view, std::string_view>>;

// The note has "Cuda compilation tools, release 13.0, V13.0.88".
std::string VersionIn(std::string_view note) {
  constexpr std::string_view kBefore = ", V";
  const std::size_t at = note.find(kBefore);
  return at == std::string_view::npos ? "" : std::string(TextAt(note, at + kBefore.size()));
}

// By the number of each kernel's symbol. The section is a list of attributes.
std::map<std::uint32_t, std::uint32_t> RegisterCounts(const Sections& sections) {
  struct Attribute {
    std::uint8_t format;
    std::uint8_t kind;
    std::uint16_t size;  // Of what follows, in the one format in which anything does.
  };
  constexpr std::uint8_t kWithSize = 4;
  constexpr std::uint8_t kRegisterCount = 0x2f;
  std::map<std::uint32_t, std::uint32_t> counts;
  for (const auto& [name, bytes] : sections) {
    for (std::size_t at = 0; name == ".nv.info" && at < bytes.size();) {
      const auto attribute = RecordAt<Attribute>(bytes, at);
      at += sizeof(Attribute);
      if (attribute.format != kWithSize) continue;
      const auto [symbol, count] = RecordAt<std::array<std::uint32_t, 2>>(bytes, at);
      if (attribute.kind == kRegisterCount) counts[symbol] = count;
      at += attribute.size;
    }
  }
  return counts;
}

// `sections` has the name and the contents of each.
void AddSymbols(std::string_view symbols, std::string_view names, const Sections& sections,
                Cubin& cubin) {
  std::map<std::uint32_t, std::uint32_t> registers = RegisterCounts(sections);
  std::vector<Elf64_Sym> inner;
  std::vector<std::string_view> by_section;
  for (std::size_t at = 0; at < symbols.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = RecordAt<Elf64_Sym>(symbols, at);
    const std::string_view name = TextAt(names, symbol.st_name);
    constexpr unsigned kManaged = 4;
    cubin.has_managed_variables |= (symbol.st_other & kManaged) != 0;
    const auto [section, contents] =
        symbol.st_shndx < sections.size() ? sections[symbol.st_shndx] : Sections::value_type();
    const bool is_constant = section == ".nv.constant3";
    // The compiler's own begin with a dollar sign.
    if ((is_constant || StartsWith(section, ".nv.global")) && symbol.st_size > 0 &&
        !StartsWith(name, "$"))
      cubin.variables.push_back({name, is_constant});
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || name.empty()) continue;
    if (name.front() == '$') {
      inner.push_back(symbol);
    } else if (symbol.st_shndx != SHN_UNDEF) {
      constexpr unsigned kKernel = 0x10;
      cubin.functions.push_back(name);
      cubin.code.push_back({name, contents, (symbol.st_other & kKernel) != 0,
                            registers[static_cast<std::uint32_t>(at / sizeof(Elf64_Sym))]});
      by_section.resize(std::max<std::size_t>(by_section.size(), symbol.st_shndx + 1U));
      by_section[symbol.st_shndx] = name;
    }
  }
  // These are called "$KERNEL$FUNCTION", or "$__internal_0_$FUNCTION" if the compiler supplies
  // them.
  for (const Elf64_Sym& symbol : inner) {
    if (symbol.st_shndx >= by_section.size()) continue;
    const std::string_view name = TextAt(names, symbol.st_name);
    cubin.subroutines.push_back({by_section[symbol.st_shndx], name.substr(name.rfind('$') + 1),
                                 symbol.st_value, symbol.st_size});
  }
}

// The call graph begins with pairs of a caller's and a callee's symbol. A pair with no caller heads
// each list, and the later lists are of other things.
void AddLaunchers(std::string_view call_graph, std::string_view symbols, std::string_view names,
                  Cubin& cubin) {
  struct Edge {
    std::uint32_t caller;
    std::uint32_t callee;
  };
  const auto name_of = [&](std::uint32_t symbol) {
    return TextAt(names, RecordAt<Elf64_Sym>(symbols, symbol * sizeof(Elf64_Sym)).st_name);
  };
  std::multimap<std::uint32_t, std::uint32_t> callers;
  std::vector<std::uint32_t> unvisited;
  for (std::size_t at = sizeof(Edge); at < call_graph.size(); at += sizeof(Edge)) {
    const auto edge = RecordAt<Edge>(call_graph, at);
    if (edge.caller == 0) break;
    callers.emplace(edge.callee, edge.caller);
    if (LaunchesFromDevice(name_of(edge.callee))) unvisited.push_back(edge.caller);
  }
  for (std::set<std::uint32_t> found; !unvisited.empty();) {
    const std::uint32_t launcher = unvisited.back();
    unvisited.pop_back();
    if (!found.insert(launcher).second) continue;
    cubin.launchers.push_back(name_of(launcher));
    const auto [first, last] = callers.equal_range(launcher);
    for (auto entry = first; entry != last; ++entry) unvisited.push_back(entry->second);
  }
}

}  // namespace

std::uint64_t HashOfCode(std::string_view bytes) {
  const auto mixed = [](std::uint64_t hash, std::uint64_t word) {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    hash = (hash ^ word) * kGoldenRatio;
    return hash ^ (hash >> 32U);
  };
  // The processor works on the lanes at once.
  using Lanes = std::array<std::uint64_t, 4>;
  Lanes lanes{};
  const auto add = [&](const char* data, std::size_t size) {
    Lanes words{};
    std::memcpy(words.data(), data, size);
    std::transform(lanes.begin(), lanes.end(), words.begin(), lanes.begin(), mixed);
  };
  const std::uint64_t size = bytes.size();
  for (; bytes.size() >= sizeof(Lanes); bytes.remove_prefix(sizeof(Lanes)))
    add(bytes.data(), sizeof(Lanes));
  if (!bytes.empty()) add(bytes.data(), bytes.size());
  return std::accumulate(lanes.begin(), lanes.end(), mixed(0, size), mixed) | 1U;
}

Cubin ReadCubin(std::string_view file) {
  Cubin cubin;
  const auto header = RecordAt<Elf64_Ehdr>(file, 0);
  if (file.substr(0, SELFMAG) != ELFMAG || header.e_ident[EI_CLASS] != ELFCLASS64) return cubin;
  // CUDA 12 has no note, and puts its own version here.
  if (header.e_version > EV_CURRENT)
    cubin.compiler = fmt::format("{}.{}", header.e_version / 10, header.e_version % 10);

  const auto section = [&](std::uint64_t number) {
    return RecordAt<Elf64_Shdr>(file, header.e_shoff + (number * sizeof(Elf64_Shdr)));
  };
  const auto contents = [&](const Elf64_Shdr& of) { return Part(file, of.sh_offset, of.sh_size); };
  const std::string_view section_names = contents(section(header.e_shstrndx));
  std::string_view call_graph;
  Elf64_Shdr symbols{};
  Sections sections;
  for (unsigned number = 0; number < header.e_shnum; ++number) {
    const Elf64_Shdr one = section(number);
    const std::string_view name = TextAt(section_names, one.sh_name);
    sections.emplace_back(name, contents(one));
    if (name == ".note.nv.tkinfo") cubin.compiler = VersionIn(contents(one));
    if (name == ".debug_line") cubin.has_lines = true;
    if (name == ".nv_debug_info_reg_sass") cubin.debug_build = true;
    if (name == ".nv.callgraph") call_graph = contents(one);
    if (name == ".symtab") symbols = one;
  }
  const std::string_view names = contents(section(symbols.sh_link));
  AddSymbols(contents(symbols), names, sections, cubin);
  AddLaunchers(call_graph, contents(symbols), names, cubin);
  return cubin;
}

}  // namespace gpuexpect::detail
