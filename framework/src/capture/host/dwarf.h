// Reads the namespaces, classes and functions in DWARF 2 to 5, as GCC writes it.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace gpuexpect::detail {

struct DwarfEntry {
  enum class Kind : std::uint8_t { kNamespace, kClass, kFunction };

  Kind kind = Kind::kNamespace;
  // These three are offsets in .debug_info. The last two may be 0.
  std::uint64_t offset = 0;
  std::uint64_t parent = 0;
  std::uint64_t origin = 0;  // The declaration that this defines, or the function that it copies.
  std::string_view name;
  std::string_view linkage_name;
};

struct DwarfRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t entry = 0;  // The offset of the function whose code it is.

  [[nodiscard]] bool Has(std::uint64_t address) const { return start <= address && address < end; }
};

// What one source file was compiled to.
struct DwarfUnit {
  std::uint64_t start = 0;  // In .debug_info.
  std::uint64_t end = 0;
  std::vector<DwarfRange> code;
  // These two are empty until the unit is read. A function comes before those inlined into it.
  std::vector<DwarfEntry> entries;
  std::vector<DwarfRange> functions;
};

// A file that cannot be read has no units, and a unit ends at what cannot be understood.
class DwarfFile {
 public:
  struct Sections {
    std::string_view info, abbrev, str, line_str, ranges, rnglists;
  };

  // The file stays mapped for good.
  explicit DwarfFile(const std::string& path);

  std::vector<DwarfUnit> Units();
  void Read(DwarfUnit& unit);

 private:
  void Unpack();

  std::string_view file_;
  Sections sections_;
  std::deque<std::string> uncompressed_;
};

}  // namespace gpuexpect::detail
