#include "report/html/source_files.h"

#include <filesystem>
#include <fstream>
#include <set>

#include "support/prefixes.h"
#include "support/python_packages.h"

namespace gpuexpect::detail {
namespace {

std::vector<std::string> ReadLines(const std::filesystem::path& path) {
  static const std::set<std::string> kSources{".c",   ".cc",  ".cpp", ".cu",  ".cuf",
                                              ".cuh", ".cxx", ".f90", ".F90", ".h",
                                              ".hpp", ".inl", ".py"};
  std::vector<std::string> lines;
  std::error_code absent;
  if (kSources.count(path.extension()) == 0 || !std::filesystem::is_regular_file(path, absent))
    return lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (lines.empty() && StartsWith(line, "\xEF\xBB\xBF")) line.erase(0, 3);
    std::string& plain = lines.emplace_back();
    for (const char letter : line) {
      if (letter != '\r') plain.append(letter == '\t' ? 4 : 1, letter == '\t' ? ' ' : letter);
    }
  }
  return lines;
}

}  // namespace

std::optional<std::string> SourceFiles::Line(const std::string& file, int number) {
  const auto [entry, added] = files_.try_emplace(file);
  if (added) entry->second = ReadLines(FileOnDisk(file));
  const auto position = static_cast<std::size_t>(number) - 1;
  return position < entry->second.size() ? std::optional(entry->second[position]) : std::nullopt;
}

std::string SourceFiles::Statement(const std::string& file, int number) {
  std::string line = Line(file, number).value_or("");
  return line.erase(0, line.find_first_not_of(' '));
}

}  // namespace gpuexpect::detail
