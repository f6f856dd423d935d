#include "verdict/baseline/store.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>
#include <strings.h>

#include <cctype>
#include <charconv>
#include <climits>
#include <regex>
#include <system_error>

#include "support/output_file.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// GoogleTest puts '/' into the names of parameterised tests, which cannot hold '-' themselves.
std::string Escaped(std::string_view text, bool test_name) {
  std::string escaped;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if ((byte < 0x80 && std::isalnum(byte) != 0) || letter == '_') {
      escaped += letter;
    } else if (letter == (test_name ? '/' : '-')) {
      escaped += '-';
    } else {
      escaped += fmt::format("%{:02X}", byte);
    }
  }
  return escaped;
}

// '+' is escaped in names, so a shortened part equals no whole one.
std::string Shortened(const std::string& part, std::size_t length) {
  const std::string fingerprint = Fingerprint(part);
  return part.size() <= length
             ? part
             : part.substr(0, length - fingerprint.size() - 1) + "+" + fingerprint;
}

constexpr std::size_t kLongestTestPart = 170;
constexpr std::size_t kLongestNamePart = 60;

constexpr std::string_view kCaseMark = "~case";

// Such as "Suite.Test~case1a2b3c4d.json".
std::string WithCaseMark(const std::string& file_name) {
  const std::string ending = fmt::format("{}{}.json", kCaseMark, Fingerprint(file_name).substr(8));
  std::string stem = std::filesystem::path(file_name).stem();
  if (stem.size() + ending.size() > NAME_MAX)
    stem = TestPartOf(file_name).value_or("") + "." + Fingerprint(file_name);
  return stem + ending;
}

}  // namespace

std::string BaselineFileName(std::string_view suite, std::string_view test, std::string_view name,
                             int repeat) {
  const auto join = [&](const std::string& test_part, const std::string& name_part) {
    return fmt::format("{}{}{}{}.json", test_part, name_part.empty() ? "" : ".", name_part,
                       repeat > 1 ? fmt::format("~{}", repeat) : "");
  };
  const std::string test_part = Escaped(suite, true) + "." + Escaped(test, true);
  const std::string name_part = Escaped(name, false);
  const std::string whole = join(test_part, name_part);
  return whole.size() <= NAME_MAX
             ? whole
             : join(Shortened(test_part, kLongestTestPart), Shortened(name_part, kLongestNamePart));
}

bool AreNamesakes(std::string_view a, std::string_view b) {
  return a.size() == b.size() && a != b &&
         strcasecmp(std::string(a).c_str(), std::string(b).c_str()) == 0;
}

std::filesystem::path BaselineFileIn(const std::filesystem::path& folder, const std::string& name,
                                     Namesakes namesakes) {
  const std::string marked = WithCaseMark(name);
  bool is_stored = false;
  bool namesake_is_stored = false;
  std::error_code error;
  // Only a listing has the letters' case on a file system that ignores it.
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string other = entry.path().filename();
    if (other == marked) return folder / marked;
    is_stored |= other == name;
    namesake_is_stored |= AreNamesakes(other, name);
  }
  if (!is_stored) return folder / (namesakes.are_known || namesake_is_stored ? marked : name);
  if (!namesake_is_stored || !namesakes.may_rename) return folder / name;
  std::filesystem::rename(folder / name, folder / marked, error);
  // Another process may have done it first.
  if (error && error != std::errc::no_such_file_or_directory)
    throw Error(fmt::format("cannot rename {}: {}", (folder / name).string(), error.message()));
  return folder / marked;
}

std::optional<std::string> TestPartOf(std::string_view file_name) {
  static const std::regex kName(
      R"(([\w%-]+\+\w{16}|[\w%-]+\.[\w%+-]*)(\.[\w%+-]+)?(~\d+)?(~case\w{8})?\.json)");
  std::cmatch parts;
  if (!std::regex_match(file_name.data(), file_name.data() + file_name.size(), parts, kName))
    return std::nullopt;
  return Shortened(parts[1], kLongestTestPart);
}

std::string TitleOfBaseline(const std::string& file_name) {
  std::string stem = std::filesystem::path(file_name).stem();
  if (!TestPartOf(file_name)) return stem;
  stem = stem.substr(0, stem.find(kCaseMark));
  const std::size_t end_of_test = stem.find('.', stem.find('.') + 1);
  std::string title;
  for (std::size_t at = 0; at < stem.size(); ++at) {
    unsigned char byte = 0;
    if (stem[at] == '%' && at + 2 < stem.size() &&
        std::from_chars(&stem[at + 1], &stem[at + 3], byte, 16).ptr == &stem[at + 3]) {
      title += static_cast<char>(byte);
      at += 2;
    } else {
      title += stem[at] == '-' && at < end_of_test ? '/' : stem[at];
    }
  }
  return title;
}

std::optional<Baseline> LoadBaselineIfAny(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::exists(path, error) || error) return LoadBaseline(path);
  return std::nullopt;
}

bool ChangeBaseline(const std::filesystem::path& path,
                    const std::function<std::optional<Baseline>(std::optional<Baseline>)>& change) {
  const ChangeLock lock(path);
  const std::optional<Baseline> changed = change(LoadBaselineIfAny(path));
  if (changed) SaveBaseline(*changed, path);
  return changed.has_value();
}

}  // namespace gpuexpect::detail
