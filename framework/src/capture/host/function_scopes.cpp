#include "capture/host/function_scopes.h"

#include <algorithm>

#include "support/prefixes.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// In a damaged file, entries may refer to each other in a circle.
constexpr int kMostReferences = 256;

std::string OwnNameOf(const DwarfEntry& entry) {
  const std::string name(entry.name);
  if (entry.kind == DwarfEntry::Kind::kNamespace)
    return name.empty() ? "(anonymous namespace)" : name;
  if (entry.kind == DwarfEntry::Kind::kClass)
    return name.empty() || name.front() == '<' ? "{lambda}" : name;
  // A template's arguments are spelled as in source code, where brackets need not balance.
  return (StartsWith(name, "operator") ? name : name.substr(0, name.find('<', 2))) + "()";
}

}  // namespace

std::vector<DwarfUnit>& FunctionScopes::Units() {
  if (!units_) units_ = file_.Units();
  return *units_;
}

const DwarfUnit& FunctionScopes::Read(DwarfUnit& unit) {
  if (unit.entries.empty()) file_.Read(unit);
  return unit;
}

std::optional<DwarfEntry> FunctionScopes::DeclarationOf(std::uint64_t offset) {
  std::optional<DwarfEntry> declaration;
  for (int step = 0; offset != 0 && step < kMostReferences; ++step) {
    // After link-time optimisation it is in another unit.
    const auto unit = std::partition_point(Units().begin(), Units().end(),
                                           [&](const DwarfUnit& one) { return one.end <= offset; });
    if (unit == Units().end()) break;
    const std::vector<DwarfEntry>& entries = Read(*unit).entries;
    const auto entry = std::partition_point(
        entries.begin(), entries.end(), [&](const DwarfEntry& one) { return one.offset < offset; });
    if (entry == entries.end() || entry->offset != offset) break;
    if (!declaration) declaration = *entry;
    if (!entry->name.empty()) declaration->name = entry->name;
    if (!entry->linkage_name.empty()) declaration->linkage_name = entry->linkage_name;
    declaration->parent = entry->parent;
    offset = entry->origin;
  }
  return declaration;
}

std::string FunctionScopes::NameOf(std::uint64_t function) {
  std::string name;
  int scopes = 0;
  for (std::optional<DwarfEntry> entry = DeclarationOf(function); entry && scopes < kMostReferences;
       entry = DeclarationOf(entry->parent)) {
    if (scopes++ > 0) name.insert(0, "::");
    if (entry->kind == DwarfEntry::Kind::kFunction && StartsWith(entry->linkage_name, "_Z")) {
      const std::string whole = Demangle(entry->linkage_name);
      if (!StartsWith(whole, "_Z")) return whole + name;
    }
    name.insert(0, OwnNameOf(*entry));
    // With -g1 there are no classes, and a lambda may lie directly in its function or in nothing.
    if (scopes == 2 && entry->kind == DwarfEntry::Kind::kFunction) return "";
  }
  return scopes > 1 || !StartsWithAny(name, {"operator()", "_FUN"}) ? name : "";
}

std::vector<std::string> FunctionScopes::FunctionsAt(std::uint64_t address, std::size_t count) {
  const auto has_address = [&](const DwarfRange& range) { return range.Has(address); };
  for (DwarfUnit& unit : Units()) {
    if (std::none_of(unit.code.begin(), unit.code.end(), has_address)) continue;
    std::vector<std::uint64_t> functions;
    for (const DwarfRange& range : Read(unit).functions) {
      if (has_address(range) && (functions.empty() || functions.back() != range.entry))
        functions.push_back(range.entry);
    }
    if (functions.size() != count) continue;
    std::vector<std::string> names(count);
    std::transform(functions.rbegin(), functions.rend(), names.begin(),
                   [this](std::uint64_t function) { return NameOf(function); });
    return names;
  }
  return {};
}

}  // namespace gpuexpect::detail
