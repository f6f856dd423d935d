#include "findings/defined_functions.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string_view>
#include <vector>

#include "analysis/blame.h"
#include "support/prefixes.h"
#include "support/python_packages.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

constexpr std::string_view kLettersOfNames =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

// Empty if the file cannot be read.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path) {
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    size_ = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
    start_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
  }
  ~MappedFile() {
    if (start_ != MAP_FAILED) munmap(start_, size_);
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  [[nodiscard]] std::string_view bytes() const {
    return start_ != MAP_FAILED ? std::string_view(static_cast<const char*>(start_), size_) : "";
  }

 private:
  void* start_ = MAP_FAILED;
  std::size_t size_ = 0;
};

// The program first.
std::vector<std::string> UsersModules() {
  std::vector<std::string> files;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* found) {
        const std::filesystem::path path =
            *module->dlpi_name != '\0' ? module->dlpi_name : "/proc/self/exe";
        const std::string name = path.filename();
        if (IsUsersCode({"", 0, "", name, 0}) && !StartsWith(name, "libgpuexpect"))
          static_cast<std::vector<std::string>*>(found)->push_back(path);
        return 0;
      },
      &files);
  return files;
}

// The last part that a mangled name spells out. For an operator or a destructor, that is its class.
std::string LastPlainWord(std::string_view function) {
  while (true) {
    const std::size_t scope = function.rfind("::");
    const std::string_view part = function.substr(scope == std::string_view::npos ? 0 : scope + 2);
    if (part.find_first_not_of(kLettersOfNames) == std::string_view::npos) return std::string(part);
    if (scope == std::string_view::npos) return "";
    function = function.substr(0, scope);
  }
}

// The strings of a file's symbol table and debug information that have this word in them.
std::set<std::string_view> StringsWith(std::string_view bytes, const std::string& word) {
  std::set<std::string_view> strings;
  while (const void* found = memmem(bytes.data(), bytes.size(), word.data(), word.size())) {
    const auto at = static_cast<std::size_t>(static_cast<const char*>(found) - bytes.data());
    const std::size_t start = bytes.rfind('\0', at) + 1;
    const std::size_t end = std::min(bytes.find('\0', at), bytes.size());
    strings.insert(bytes.substr(start, end - start));
    bytes.remove_prefix(end);
  }
  return strings;
}

bool IsInModule(const std::string& file, const std::string& function, const std::string& word) {
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  bool has_namesake = false;
  for (std::string_view text : StringsWith(bytes, std::to_string(word.size()) + word)) {
    // A linker stores a name only as the end of a longer one, if it can.
    const std::size_t start = text.find("_Z");
    if (start == std::string_view::npos) continue;
    text.remove_prefix(start);
    // A clone ends in ".cold" or ".isra.0".
    const std::string name = NameInChain({"", 0, Demangle(text.substr(0, text.find('.'))), "", 0});
    if (name == function) return true;
    has_namesake |= LastPlainWord(name) == word;
  }
  // A function of C, or one with internal linkage that is always inlined, has no mangled name.
  const std::string alone = '\0' + word + '\0';
  return (!has_namesake || word == function) &&
         memmem(bytes.data(), bytes.size(), alone.data(), alone.size()) != nullptr;
}

// Such as ".Attention.forward".
std::set<std::string> DefinedInPython(const std::string& file) {
  std::set<std::string> defined;
  std::vector<std::size_t> indents;
  std::vector<std::string> scopes;
  std::ifstream source(FileOnDisk(file));
  for (std::string line; std::getline(source, line);) {
    const std::size_t indent = line.find_first_not_of(" \t\r");
    if (indent == std::string::npos || line[indent] == '#' || line[indent] == ')') continue;
    while (!indents.empty() && indents.back() >= indent) indents.pop_back();
    scopes.resize(indents.size());
    std::istringstream words(line);
    std::string keyword;
    std::string name;
    words >> keyword;
    if (keyword == "async") words >> keyword;
    if (!(words >> name) || (keyword != "def" && keyword != "class")) continue;
    indents.push_back(indent);
    scopes.push_back(name.substr(0, name.find_first_of("([:")));
    defined.insert(fmt::format(".{}", fmt::join(scopes, ".")));
  }
  return defined;
}

bool IsGoneFromPython(const std::string& function, const SourceLocation& present) {
  const std::set<std::string> defined = DefinedInPython(present.file);
  const std::string name = NameInChain(present);
  for (std::size_t dot = 0; (dot = name.find('.', dot + 1)) != std::string::npos;) {
    if (defined.count(name.substr(dot)) == 0) continue;
    return StartsWith(function, name.substr(0, dot + 1)) &&
           function.find('<') == std::string::npos && defined.count(function.substr(dot)) == 0;
  }
  return false;
}

}  // namespace

bool DefinedFunctions::HaveCompiled(const std::string& function) {
  const auto [answer, added] = answers_.try_emplace(function);
  if (!added) return answer->second;
  const std::string word = LastPlainWord(function);
  std::vector<std::string> files = UsersModules();
  files.insert(files.end(), other_programs_.begin(), other_programs_.end());
  const auto has_it = [&](const std::string& file) { return IsInModule(file, function, word); };
  return answer->second = word.empty() || std::any_of(files.begin(), files.end(), has_it);
}

bool DefinedFunctions::Lack(const std::string& function, const SourceLocation& present) {
  if (present.module == kPythonModule) return IsGoneFromPython(function, present);
  return function.find('.') == std::string::npos && HaveCompiled(NameInChain(present)) &&
         !HaveCompiled(function);
}

}  // namespace gpuexpect::detail
