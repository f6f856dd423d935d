#include "code/cubin.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <numeric>
#include <set>

#include "code/elf.h"
#include "support/prefixes.h"
#include "trace/cuda_calls.h"

namespace gpuexpect::detail {
namespace {

// The note has "Cuda compilation tools, release 13.0, V13.0.88". CUDA 12 mostly has no note, and
// puts its own version into the header.
std::string CompilerOf(const ElfFile& elf) {
  constexpr std::string_view kBefore = ", V";
  const std::string_view note = elf.SectionNamed(".note.nv.tkinfo").contents;
  if (const std::size_t at = note.find(kBefore); at != std::string_view::npos)
    return std::string(TextAt(note, at + kBefore.size()));
  const Elf64_Word version = elf.header.e_version;
  return version > EV_CURRENT ? fmt::format("{}.{}", version / 10, version % 10) : "";
}

int ComputeCapabilityOf(const Elf64_Ehdr& header) {
  constexpr unsigned kAbiOfCuda13 = 8;
  const unsigned shift = header.e_ident[EI_ABIVERSION] >= kAbiOfCuda13 ? 8 : 0;
  return static_cast<int>((header.e_flags >> shift) & 0xffU);
}

// Calls `visit` with the kind and the first three words of each attribute in an ".nv.info" section.
template <typename Visit>
void ForEachAttribute(std::string_view section, const Visit& visit) {
  struct Attribute {
    std::uint8_t format;
    std::uint8_t kind;
    std::uint16_t size;  // Of what follows, in the one format in which anything does.
  };
  constexpr std::uint8_t kWithSize = 4;
  for (std::size_t at = 0; at < section.size();) {
    const auto attribute = RecordAt<Attribute>(section, at);
    at += sizeof(Attribute);
    if (attribute.format != kWithSize) continue;
    const std::string_view value = PartOf(section, at, attribute.size);
    visit(attribute.kind, RecordAt<std::uint32_t>(value, 0), RecordAt<std::uint32_t>(value, 4),
          RecordAt<std::uint32_t>(value, 8));
    at += attribute.size;
  }
}

class CubinReader {
 public:
  explicit CubinReader(std::string_view file)
      : elf_(ReadElf(file)), symbols_(elf_.Symbols()), by_section_(elf_.sections.size(), kNoCode) {}

  Cubin Read() && {
    cubin_.is_whole = elf_.is_whole && elf_.header.e_machine == EM_CUDA && !symbols_.empty();
    cubin_.is_linked = elf_.header.e_type == ET_EXEC;
    cubin_.compute_capability = ComputeCapabilityOf(elf_.header);
    cubin_.compiler = CompilerOf(elf_);
    for (std::uint32_t number = 0; number < symbols_.size(); ++number) AddSymbol(number);
    for (const ElfSymbol& symbol : symbols_) AddSubroutine(symbol);
    for (const ElfSection& section : elf_.sections) AddSection(section);
    AddHashes();
    return std::move(cubin_);
  }

 private:
  static constexpr std::size_t kNoCode = SIZE_MAX;

  MachineCode* CodeIn(std::uint32_t section) {
    const bool has_it = section < by_section_.size() && by_section_[section] != kNoCode;
    return has_it ? &cubin_.code[by_section_[section]] : nullptr;
  }

  // Null for a subroutine's symbol too.
  MachineCode* CodeOf(std::uint32_t symbol) {
    MachineCode* code = symbol < symbols_.size() ? CodeIn(symbols_[symbol].section) : nullptr;
    return code != nullptr && code->symbol == symbol ? code : nullptr;
  }

  [[nodiscard]] std::string_view NameOf(std::uint32_t symbol) const {
    return symbol < symbols_.size() ? symbols_[symbol].name : "";
  }

  // The compiler's own symbols begin with a dollar sign.
  void AddSymbol(std::uint32_t number) {
    constexpr unsigned kManaged = 4;
    constexpr unsigned kKernel = 0x10;
    const ElfSymbol& symbol = symbols_[number];
    cubin_.has_managed_variables |= (symbol.entry.st_other & kManaged) != 0;
    if (StartsWith(symbol.name, "$")) return;
    const ElfSection section = elf_.SectionAt(symbol.section);
    const bool is_constant = section.name == ".nv.constant3";
    if ((is_constant || StartsWith(section.name, ".nv.global")) && symbol.entry.st_size > 0)
      cubin_.variables.push_back({symbol.name, is_constant});
    if (!symbol.IsFunction() || symbol.name.empty() || symbol.section == SHN_UNDEF) return;
    cubin_.is_whole &= StartsWith(section.name, ".text.");
    if (symbol.section >= by_section_.size()) return;
    by_section_[symbol.section] = cubin_.code.size();
    cubin_.functions.push_back(symbol.name);
    cubin_.code.push_back(
        {symbol.name, section.contents, (symbol.entry.st_other & kKernel) != 0, number});
  }

  // These are called "$KERNEL$FUNCTION", or "$__internal_0_$FUNCTION" if the compiler supplies
  // them.
  void AddSubroutine(const ElfSymbol& symbol) {
    const MachineCode* kernel = CodeIn(symbol.section);
    if (kernel == nullptr || !symbol.IsFunction() || !StartsWith(symbol.name, "$")) return;
    cubin_.subroutines.push_back({kernel->function, symbol.name.substr(symbol.name.rfind('$') + 1),
                                  symbol.entry.st_value, symbol.entry.st_size});
  }

  void AddSection(const ElfSection& section) {
    if (section.name == ".debug_line") cubin_.has_lines = true;
    if (section.name == ".nv_debug_info_reg_sass") cubin_.debug_build = true;
    if (section.name == ".nv.callgraph") AddCalls(section.contents);
    if (section.name == ".nv.info") AddResources(section.contents);
    MachineCode* code = CodeIn(section.header.sh_info);
    if (code == nullptr) return;
    if (StartsWith(section.name, ".nv.shared."))
      code->shared_bytes = static_cast<std::uint32_t>(section.header.sh_size);
    if (!StartsWith(section.name, ".nv.info.")) return;
    ForEachAttribute(section.contents, [&](std::uint8_t kind, auto x, auto y, auto z) {
      constexpr std::uint8_t kMostThreads = 0x05;
      constexpr std::uint8_t kRequiredThreads = 0x10;
      if (kind == kMostThreads || kind == kRequiredThreads) code->block_threads = x * y * z;
    });
  }

  void AddResources(std::string_view attributes) {
    ForEachAttribute(attributes, [&](std::uint8_t kind, auto symbol, auto value, auto /*more*/) {
      constexpr std::uint8_t kFrameSize = 0x11;
      constexpr std::uint8_t kRegisterCount = 0x2f;
      MachineCode* code = CodeOf(symbol);
      if (code != nullptr && kind == kFrameSize) code->frame_bytes = value;
      if (code != nullptr && kind == kRegisterCount) code->registers = value;
    });
  }

  // The call graph begins with pairs of a caller's and a callee's symbol. A pair with no caller
  // heads each list, and the later lists are of other things.
  void AddCalls(std::string_view call_graph) {
    struct Edge {
      std::uint32_t caller;
      std::uint32_t callee;
    };
    std::multimap<std::uint32_t, std::uint32_t> callers;
    std::vector<std::uint32_t> unvisited;
    for (std::size_t at = sizeof(Edge); at < call_graph.size(); at += sizeof(Edge)) {
      const auto edge = RecordAt<Edge>(call_graph, at);
      if (edge.caller == 0) break;
      callers.emplace(edge.callee, edge.caller);
      if (MachineCode* code = CodeOf(edge.caller)) code->callees.push_back(NameOf(edge.callee));
      if (LaunchesFromDevice(NameOf(edge.callee))) unvisited.push_back(edge.caller);
    }
    for (std::set<std::uint32_t> found; !unvisited.empty();) {
      const std::uint32_t launcher = unvisited.back();
      unvisited.pop_back();
      if (!found.insert(launcher).second) continue;
      cubin_.launchers.push_back(NameOf(launcher));
      const auto [first, last] = callers.equal_range(launcher);
      for (auto entry = first; entry != last; ++entry) unvisited.push_back(entry->second);
    }
  }

  // Under separate compilation, a kernel's own bytes stay the same when a callee changes.
  void AddHashes() {
    std::map<std::string_view, std::pair<const MachineCode*, std::uint64_t>> own;
    for (MachineCode& code : cubin_.code) {
      code.hash = code.bytes.empty() ? 0 : HashOfCode(code.bytes);
      own.try_emplace(code.function, &code, code.hash);
    }
    for (MachineCode& code : cubin_.code) {
      std::set<std::string_view> reached{code.function};
      for (std::vector<std::string_view> next = code.callees; code.is_kernel && !next.empty();) {
        const auto found = own.find(next.back());
        next.pop_back();
        if (found == own.end() || !reached.insert(found->first).second) continue;
        const auto& [callee, hash] = found->second;
        code.hash += hash - 1;  // It stays odd, and so is never zero.
        next.insert(next.end(), callee->callees.begin(), callee->callees.end());
      }
    }
  }

  const ElfFile elf_;
  const std::vector<ElfSymbol> symbols_;
  std::vector<std::size_t> by_section_;  // The position of each section's function in the cubin.
  Cubin cubin_;
};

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

std::string FingerprintOfCode(std::uint64_t hash) { return fmt::format("{:016x}", hash); }

Cubin ReadCubin(std::string_view file) { return CubinReader(file).Read(); }

}  // namespace gpuexpect::detail
