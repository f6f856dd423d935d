#include "code/extraction.h"

#include <ar.h>
#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <sstream>

#include "code/elf.h"
#include "code/tools.h"
#include "support/mapped_file.h"
#include "support/prefixes.h"
#include "trace/libraries.h"

namespace gpuexpect::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kThinArchive = "!<thin>\n";

// The names that follow that prefix, as far as a symbol's letters go.
std::set<std::string> NamesAfter(std::string_view prefix, std::string_view bytes) {
  std::set<std::string> names;
  for (std::size_t at = 0; (at = bytes.find(prefix)) != std::string_view::npos;) {
    bytes.remove_prefix(at + prefix.size());
    names.emplace(bytes.begin(), std::find_if(bytes.begin(), bytes.end(), [](unsigned char one) {
                    return std::isalnum(one) == 0 && one != '_';
                  }));
  }
  return names;
}

bool MayHoldCubins(std::string_view bytes) {
  constexpr std::string_view kFatbin = "\x50\xed\x55\xba";
  return IsElf(bytes) || StartsWithAny(bytes, {kFatbin, "!<arch>\n", kThinArchive});
}

bool IsPtx(const fs::path& file) { return file.extension() == ".ptx"; }

// The word that follows, on a line that begins in that way.
std::string WordAfter(std::string_view text, std::string_view start) {
  const std::size_t at = text.find(start);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + start.size());
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return std::string(text.substr(0, text.find_first_of(" \t\r\n,(")));
}

// Its cubins cannot be told from the user's.
std::optional<std::string> WhyClosed(const fs::path& file, const ElfFile& elf) {
  if (MustNotBeDisassembled(file.filename().string()))
    return "it is one of NVIDIA's closed libraries, which are not disassembled";
  for (const char* table : {".symtab", ".dynsym"}) {
    for (const ElfSymbol& symbol : elf.Symbols(table)) {
      if (symbol.IsFunction() && symbol.section != SHN_UNDEF && IsEntryOfClosedLibrary(symbol.name))
        return fmt::format(
            "it has {} linked into it, and NVIDIA's closed libraries are not disassembled. Name "
            "your own objects or static libraries instead",
            symbol.name);
    }
  }
  return std::nullopt;
}

// Whether an ELF file is worth starting cuobjdump for.
bool HasDeviceCode(const ElfFile& elf) {
  return elf.header.e_machine == EM_CUDA ||
         std::any_of(elf.sections.begin(), elf.sections.end(),
                     [](const ElfSection& section) { return Contains(section.name, "fatbin"); });
}

}  // namespace

std::vector<fs::path> FilesWithCodeIn(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const fs::path& file = entry.path();
    // A link mostly stands for a library beside it, and CMake keeps a kernel of its own.
    const bool is_second_name = entry.is_symlink() && !fs::read_symlink(file).has_parent_path();
    if (is_second_name || !entry.is_regular_file() ||
        MustNotBeDisassembled(file.filename().string()) ||
        Contains(file.lexically_relative(folder).string(), "CompilerIdCUDA"))
      continue;
    // Triton keeps the PTX of each cubin beside it.
    if (IsPtx(file) ? !fs::exists(fs::path(file).replace_extension(".cubin"))
                    : file.extension() == ".cubin" || MayHoldCubins(MappedFile(file).bytes()))
      files.push_back(file);
  }
  std::sort(files.begin(), files.end());
  return files;
}

// It has no contents but the table of its symbols, and then that of its members' names.
std::vector<fs::path> MembersOfThinArchive(const fs::path& file) {
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  std::vector<fs::path> members;
  for (std::size_t at = kThinArchive.size(); StartsWith(bytes, kThinArchive);) {
    const auto header = RecordAt<ar_hdr>(bytes, at);
    std::uint32_t size = 0;
    std::from_chars(std::begin(header.ar_size), std::end(header.ar_size), size);
    if (header.ar_name[0] != '/') break;
    if (header.ar_name[1] == '/') {
      std::istringstream names(std::string(PartOf(bytes, at + sizeof(header), size)));
      for (std::string name; std::getline(names, name) && EndsWith(name, "/");)
        members.push_back(file.parent_path() / name.substr(0, name.size() - 1));
      break;
    }
    at += sizeof(header) + size + (size % 2);
  }
  return members;
}

Extraction Extract(const fs::path& file, const fs::path& folder) {
  Extraction found;
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  if (IsPtx(file)) {
    const std::string target = WordAfter(bytes, "\n.target");
    if (target.empty()) throw Error(file.string() + " is damaged: it has no .target");
    found.ptx.push_back({file, target});
    return found;
  }
  const ElfFile elf = ReadElf(bytes);
  if ((IsElf(bytes) || file.extension() == ".cubin") && !elf.is_whole)
    throw Error(file.string() + " is damaged: it is cut short, or its table of sections is wrong");
  if (!MayHoldCubins(bytes) || (IsElf(bytes) && !HasDeviceCode(elf))) return found;
  found.why_unread = WhyClosed(file, elf);
  if (found.why_unread) return found;

  fs::create_directories(folder);
  const std::string path = fs::absolute(file);
  const ToolResult result =
      RunCudaTool({"cuobjdump", "--extract-elf", "all", "--extract-ptx", "all", path}, folder);
  if (Contains(result.output, "does not contain device code")) return found;
  if (result.has_failed)
    throw Error(fmt::format("{} is damaged ({})", file.string(), result.Complaint()));
  found.ptx_is_relocatable = Contains(result.output, "--compile-only");
  // They are called "NAME.3.sm_90a.cubin".
  std::vector<fs::path> parts(fs::directory_iterator(folder), {});
  std::sort(parts.begin(), parts.end());
  for (const fs::path& part : parts) {
    const std::string architecture = part.stem().extension();
    (IsPtx(part) ? found.ptx : found.cubins)
        .push_back({part, architecture.substr(architecture.empty() ? 0 : 1)});
  }
  // A device link defines each source file's id, in a section of its own.
  const bool is_object =
      !IsElf(bytes) || (elf.header.e_type == ET_REL && elf.header.e_machine != EM_CUDA);
  found.linked =
      NamesAfter("def _", is_object ? bytes : elf.SectionNamed("__nv_module_id").contents);
  // Only an object, or an archive of them, can still be waiting for its device link.
  if (is_object) {
    const std::string listing = RunCudaTool({"cuobjdump", path}).output;
    for (std::size_t at = 0; at < listing.size();) {
      const std::size_t end = std::min(listing.size(), listing.find("\nmember ", at + 1));
      const std::string_view member = std::string_view(listing).substr(at, end - at);
      if (Contains(member, "Fatbin nvvm code") &&
          !ContainsAny(member, {"Fatbin elf code", "Fatbin ptx code"}))
        found.awaiting_link = NamesAfter("__cudaRegisterLinkedBinary_", bytes);
      at = end;
    }
  }
  return found;
}

// Such as ".visible .entry scale(", or ".visible .func (.param .b32 result) twice(".
std::vector<std::string> FunctionsInPtx(std::string_view ptx) {
  std::vector<std::string> names;
  for (std::size_t at = 0; (at = ptx.find("\n.", at)) != std::string_view::npos;) {
    ++at;
    const std::string_view line = ptx.substr(at, ptx.find('\n', at) - at);
    if (Contains(line, ".entry ") && !StartsWith(line, ".extern")) {
      names.push_back(WordAfter(line, ".entry "));
    } else if (StartsWith(line, ".visible .func")) {
      names.push_back(WordAfter(line, Contains(line, ") ") ? ") " : ".func"));
    }
  }
  return names;
}

}  // namespace gpuexpect::detail
