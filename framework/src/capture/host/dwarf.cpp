// The numbers are those of the DWARF 5 standard, section 7.
#include "capture/host/dwarf.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

namespace gpuexpect::detail {
namespace {

// Past its end it gives zeros.
class DwarfCursor {
 public:
  DwarfCursor(std::string_view section, std::uint64_t offset)
      : start_(section.data()),
        at_(start_ + std::min<std::uint64_t>(offset, section.size())),
        end_(start_ + section.size()) {}

  [[nodiscard]] bool AtEnd() const { return at_ == end_; }
  [[nodiscard]] std::uint64_t Offset() const { return static_cast<std::uint64_t>(at_ - start_); }
  void Skip(std::uint64_t bytes) { at_ += std::min(bytes, Left()); }
  void GiveUp() { at_ = end_; }

  template <typename Value>
  Value Read(std::size_t bytes = sizeof(Value)) {
    Value value{};
    if (bytes <= Left()) std::memcpy(&value, at_, bytes);
    Skip(bytes);
    return value;
  }
  std::uint64_t Fixed(std::size_t bytes) { return Read<std::uint64_t>(bytes); }

  // LEB128. No negative one is needed.
  std::uint64_t Number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; at_ != end_; shift += 7) {
      const auto byte = static_cast<unsigned char>(*at_++);
      value |= std::uint64_t{byte & 0x7FU} << (shift % 64);
      if (byte < 0x80) break;
    }
    return value;
  }

  std::string_view Text() {
    if (AtEnd()) return {};
    const std::string_view text(at_, strnlen(at_, Left()));
    Skip(text.size() + 1);
    return text;
  }

 private:
  [[nodiscard]] std::uint64_t Left() const { return static_cast<std::uint64_t>(end_ - at_); }

  const char* start_;
  const char* at_;
  const char* end_;
};

class UnitReader {
 public:
  UnitReader(const DwarfFile::Sections& sections, std::uint64_t start)
      : sections_(sections), start_(start), cursor_(sections.info, start) {
    std::uint64_t length = cursor_.Fixed(4);
    if (length == 0xFFFFFFFF) length = cursor_.Fixed(offset_bytes_ = 8);
    end_ = cursor_.Offset() + std::min<std::uint64_t>(length, sections.info.size());
    cursor_ = {sections.info.substr(0, end_), cursor_.Offset()};
    version_ = cursor_.Fixed(2);
    constexpr std::uint64_t kCompileUnit = 0x0801;  // With addresses of 8 bytes.
    if (version_ >= 5 && cursor_.Fixed(2) != kCompileUnit) cursor_.GiveUp();
    ReadShapes(cursor_.Fixed(offset_bytes_));
    if (version_ < 5) cursor_.Skip(1);
    const Attributes top = ReadAttributes(NextShape());
    base_ = top.low.value_or(0);
    AddRanges(top, 0, code_);
  }

  [[nodiscard]] DwarfUnit Outline() const { return {start_, end_, code_, {}, {}}; }

  void ReadEntries(DwarfUnit& unit) {
    std::vector<std::uint64_t> parents{0};
    while (!cursor_.AtEnd() && !parents.empty()) {
      const std::uint64_t offset = cursor_.Offset();
      const Shape& shape = NextShape();
      if (shape.tag == 0) {
        parents.pop_back();
        continue;
      }
      const Attributes found = ReadAttributes(shape);
      if (shape.kind) {
        unit.entries.push_back(
            {*shape.kind, offset, parents.back(), found.origin, found.name, found.linkage_name});
        AddRanges(found, offset, unit.functions);
      }
      if (shape.has_children) parents.push_back(shape.kind ? offset : parents.back());
    }
  }

 private:
  // An abbreviation.
  struct Shape {
    std::uint64_t tag = 0;
    std::optional<DwarfEntry::Kind> kind;
    bool has_children = false;
    std::vector<std::pair<std::uint64_t /*attribute*/, std::uint64_t /*form*/>> fields;
  };

  struct Attributes {
    std::string_view name;
    std::string_view linkage_name;
    std::uint64_t origin = 0;
    std::optional<std::uint64_t> low;
    std::uint64_t high = 0;
    bool high_is_length = false;
    std::optional<std::uint64_t> ranges;
  };

  enum Form : std::uint8_t {
    kAddress = 0x01,
    kString = 0x08,
    kStringOffset = 0x0E,
    kGlobalReference = 0x10,
    kFirstLocalReference = 0x11,
    kLastLocalReference = 0x15,
    kLineStringOffset = 0x1F,
    kImplicitConstant = 0x21,
  };

  static std::optional<DwarfEntry::Kind> KindOf(std::uint64_t tag) {
    if (tag == 0x39) return DwarfEntry::Kind::kNamespace;
    if (tag == 0x02 || tag == 0x13 || tag == 0x17) return DwarfEntry::Kind::kClass;
    if (tag == 0x2E || tag == 0x1D) return DwarfEntry::Kind::kFunction;  // The second is inlined.
    return std::nullopt;
  }

  // GCC numbers them from 1, in order.
  void ReadShapes(std::uint64_t offset) {
    for (DwarfCursor table(sections_.abbrev, offset); table.Number() == shapes_.size();) {
      Shape& shape = shapes_.emplace_back();
      shape.kind = KindOf(shape.tag = table.Number());
      shape.has_children = table.Fixed(1) != 0;
      while (true) {
        const std::uint64_t attribute = table.Number();
        const std::uint64_t form = table.Number();
        if (attribute == 0) break;
        if (form == kImplicitConstant) table.Number();
        shape.fields.emplace_back(attribute, form);
      }
    }
  }

  const Shape& NextShape() {
    const std::uint64_t number = cursor_.Number();
    if (number < shapes_.size()) return shapes_[number];
    cursor_.GiveUp();
    return shapes_.front();
  }

  // A text in place gives its offset, and a block gives 0.
  std::uint64_t ReadValue(std::uint64_t form) {
    const auto skip = [&](std::uint64_t bytes) { return cursor_.Skip(bytes), std::uint64_t{0}; };
    const std::uint64_t offset = cursor_.Offset();
    // clang-format off
    switch (form) {
      case 0x19: case kImplicitConstant: return 0;
      case 0x0B: case 0x0C: case 0x11: return cursor_.Fixed(1);
      case 0x05: case 0x12: return cursor_.Fixed(2);
      case 0x06: case 0x13: return cursor_.Fixed(4);
      case kAddress: case 0x07: case 0x14: case 0x20: return cursor_.Fixed(8);
      case kStringOffset: case kGlobalReference: case 0x17: case kLineStringOffset:
        return cursor_.Fixed(offset_bytes_);
      case 0x0D: case 0x0F: case 0x15: return cursor_.Number();
      case kString: return cursor_.Text(), offset;
      case 0x0A: return skip(cursor_.Fixed(1));
      case 0x03: return skip(cursor_.Fixed(2));
      case 0x04: return skip(cursor_.Fixed(4));
      case 0x09: case 0x18: return skip(cursor_.Number());
      case 0x1E: return skip(16);
      default: return cursor_.GiveUp(), 0;
    }
    // clang-format on
  }

  [[nodiscard]] std::string_view TextOf(std::uint64_t form, std::uint64_t value) const {
    if (form == kString) return DwarfCursor(sections_.info, value).Text();
    return DwarfCursor(form == kStringOffset ? sections_.str : sections_.line_str, value).Text();
  }

  Attributes ReadAttributes(const Shape& shape) {
    Attributes found;
    constexpr std::uint64_t kUnitTag = 0x11;
    const bool is_wanted = shape.kind || shape.tag == kUnitTag;
    for (const auto& [attribute, form] : shape.fields) {
      const std::uint64_t value = ReadValue(form);
      if (!is_wanted) continue;
      if (attribute == 0x03) found.name = TextOf(form, value);
      if (attribute == 0x6E || attribute == 0x2007) found.linkage_name = TextOf(form, value);
      if (attribute == 0x11) found.low = value;
      if (attribute == 0x12)
        std::tie(found.high, found.high_is_length) = std::pair(value, form != kAddress);
      if (attribute == 0x55) found.ranges = value;
      if (attribute != 0x31 && attribute != 0x47) continue;
      if (form == kGlobalReference) found.origin = value;
      if (form >= kFirstLocalReference && form <= kLastLocalReference)
        found.origin = start_ + value;
    }
    return found;
  }

  void AddRanges(const Attributes& found, std::uint64_t entry,
                 std::vector<DwarfRange>& ranges) const {
    if (!found.ranges) {
      // The linker gives code that it has dropped the address 0.
      if (const std::uint64_t low = found.low.value_or(0); low != 0)
        ranges.push_back({low, found.high + (found.high_is_length ? low : 0), entry});
      return;
    }
    DwarfCursor list(version_ >= 5 ? sections_.rnglists : sections_.ranges, *found.ranges);
    std::uint64_t base = base_;
    while (const std::optional<DwarfRange> range =
               version_ >= 5 ? NextRange(list, base) : NextPair(list, base)) {
      if (range->start != 0) ranges.push_back({range->start, range->end, entry});
    }
  }

  static std::optional<DwarfRange> NextRange(DwarfCursor& list, std::uint64_t& base) {
    enum Step : std::uint8_t { kOffsetPair = 4, kBase, kStartAndEnd, kStartAndLength };
    const std::uint64_t step = list.Fixed(1);
    if (step < kOffsetPair || step > kStartAndLength) return std::nullopt;
    const std::uint64_t start = step == kOffsetPair ? base + list.Number() : list.Fixed(8);
    if (step == kBase) return base = start, DwarfRange();
    if (step == kStartAndEnd) return DwarfRange{start, list.Fixed(8)};
    const std::uint64_t end = (step == kOffsetPair ? base : start) + list.Number();
    return step == kOffsetPair && base == 0 ? DwarfRange() : DwarfRange{start, end};
  }

  static std::optional<DwarfRange> NextPair(DwarfCursor& list, std::uint64_t& base) {
    const std::uint64_t start = list.Fixed(8);
    const std::uint64_t end = list.Fixed(8);
    if (start == 0 && end == 0) return std::nullopt;
    if (start == ~std::uint64_t{0}) return base = end, DwarfRange();
    return DwarfRange{base + start, base + end};
  }

  const DwarfFile::Sections& sections_;
  std::uint64_t start_;
  std::uint64_t end_ = 0;
  DwarfCursor cursor_;
  std::size_t offset_bytes_ = 4;
  std::uint64_t version_ = 0;
  std::uint64_t base_ = 0;
  std::vector<Shape> shapes_{Shape()};  // The first ends a list of children.
  std::vector<DwarfRange> code_;
};

}  // namespace

DwarfFile::DwarfFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
  const void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (bytes != MAP_FAILED) file_ = {static_cast<const char*>(bytes), size};
}

void DwarfFile::Unpack() {
  const auto header = DwarfCursor(file_, 0).Read<Elf64_Ehdr>();
  const auto section_at = [&](std::size_t index) {
    return DwarfCursor(file_, header.e_shoff + (index * sizeof(Elf64_Shdr))).Read<Elf64_Shdr>();
  };
  const std::map<std::string_view, std::string_view*> wanted{
      {".debug_info", &sections_.info},     {".debug_abbrev", &sections_.abbrev},
      {".debug_str", &sections_.str},       {".debug_line_str", &sections_.line_str},
      {".debug_ranges", &sections_.ranges}, {".debug_rnglists", &sections_.rnglists}};
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr section = section_at(index);
    const auto place = wanted.find(
        DwarfCursor(file_, section_at(header.e_shstrndx).sh_offset + section.sh_name).Text());
    if (place == wanted.end() || section.sh_offset > file_.size()) continue;
    std::string_view& bytes = *place->second = file_.substr(section.sh_offset, section.sh_size);
    if ((section.sh_flags & SHF_COMPRESSED) == 0 || bytes.size() < sizeof(Elf64_Chdr)) continue;
    uLongf size = DwarfCursor(bytes, 0).Read<Elf64_Chdr>().ch_size;
    bytes.remove_prefix(sizeof(Elf64_Chdr));
    std::string& plain = uncompressed_.emplace_back(size, '\0');
    const int result = uncompress(reinterpret_cast<Bytef*>(plain.data()), &size,
                                  reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    bytes = result == Z_OK ? plain : std::string_view();
  }
}

std::vector<DwarfUnit> DwarfFile::Units() {
  Unpack();
  std::vector<DwarfUnit> units;
  for (std::uint64_t start = 0; start + 4 < sections_.info.size(); start = units.back().end)
    units.push_back(UnitReader(sections_, start).Outline());
  return units;
}

void DwarfFile::Read(DwarfUnit& unit) { UnitReader(sections_, unit.start).ReadEntries(unit); }

}  // namespace gpuexpect::detail
