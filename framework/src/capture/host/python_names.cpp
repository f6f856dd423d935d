#include "capture/host/python_names.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

// A def or a class.
struct Definition {
  std::string own_name;
  std::string name;  // With those around it.
  std::size_t indent = 0;
  int first_decorator = 0;
  int first_line = 0;
  int last_line = INT_MAX;
};

struct PythonSource {
  std::string module;
  std::vector<Definition> definitions;  // One comes before those inside it.
};

// Of the string literal that `text` begins with.
std::size_t LiteralLength(std::string_view text) {
  const std::string_view quotes = text.substr(0, StartsWithAny(text, {"'''", R"(""")"}) ? 3 : 1);
  for (std::size_t at = quotes.size(); at < text.size(); ++at) {
    if (text[at] == quotes[0] && StartsWith(text.substr(at), quotes)) return at + quotes.size();
    if (text[at] == '\n' && quotes.size() == 1) return at;
    if (text[at] == '\\') at += StartsWith(text.substr(at + 1), "\r\n") ? 2U : 1U;
  }
  return text.size();
}

// Of the logical line that `text` begins with, and its line break.
std::size_t StatementLength(std::string_view text) {
  int brackets = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char letter = text[at];
    if (letter == '\n' && brackets <= 0) return at + 1;
    if (letter == '(' || letter == '[' || letter == '{') ++brackets;
    if (letter == ')' || letter == ']' || letter == '}') --brackets;
    if (letter == '\'' || letter == '"') {
      at += LiteralLength(text.substr(at));
    } else if (letter == '#' || letter == '\\') {
      at = std::min(text.find('\n', at), text.size()) + (letter == '\\' ? 1 : 0);
    } else {
      ++at;
    }
  }
  return text.size();
}

// Empty if the statement is neither a def nor a class.
std::string_view NameDefinedBy(std::string_view statement) {
  for (const std::string_view keyword : {"def ", "async def ", "class "}) {
    if (!StartsWith(statement, keyword)) continue;
    statement.remove_prefix(
        std::min(statement.find_first_not_of(' ', keyword.size()), statement.size()));
    return statement.substr(0, statement.find_first_of("(:[ "));
  }
  return {};
}

std::vector<Definition> DefinitionsIn(std::string_view text) {
  std::vector<Definition> definitions;
  std::vector<std::size_t> open;
  int first_decorator = 0;
  for (int next_line = 1; !text.empty();) {
    std::string_view statement = text.substr(0, StatementLength(text));
    text.remove_prefix(statement.size());
    const int line = next_line;
    next_line += static_cast<int>(std::count(statement.begin(), statement.end(), '\n'));
    const std::size_t indent = statement.find_first_not_of(" \t\f\r\n");
    if (indent == std::string_view::npos || statement[indent] == '#') continue;
    for (; !open.empty() && definitions[open.back()].indent >= indent; open.pop_back())
      definitions[open.back()].last_line = line - 1;
    if (first_decorator == 0) first_decorator = line;
    if (statement[indent] == '@') continue;
    if (const std::string name(NameDefinedBy(statement.substr(indent))); !name.empty()) {
      const std::string around = open.empty() ? "" : definitions[open.back()].name + ".";
      open.push_back(definitions.size());
      definitions.push_back({name, around + name, indent, first_decorator, line});
    }
    first_decorator = 0;
  }
  return definitions;
}

// It is the same in a checkout, wherever that is, and once the package is installed.
std::string ModuleIn(const std::filesystem::path& file) {
  const auto has = [](const std::filesystem::path& folder, const char* name) {
    std::error_code unreadable;
    return std::filesystem::exists(folder / name, unreadable);
  };
  std::string below = file.stem() == "__init__" ? "" : file.stem().string();
  std::string in_package;
  for (std::filesystem::path folder = file.parent_path(); folder.has_filename();
       folder = folder.parent_path()) {
    const std::string name = folder.filename();
    const bool is_package = has(folder, "__init__.py");
    // Below such a folder, a package needs no __init__.py.
    if (EndsWith(name, "-packages") || (name == "src" && !is_package) ||
        has(folder, "pyproject.toml") || has(folder, "setup.cfg") ||
        (has(folder, "setup.py") && !is_package))
      return in_package.empty() || EndsWith(name, "-packages") || name == "src" ? below
                                                                                : in_package;
    if (name.find_first_of("-. ") != std::string::npos) break;
    below.insert(0, below.empty() ? name : name + ".");
    if (is_package) in_package = below;
  }
  return in_package.empty() ? file.stem().string() : in_package;
}

const PythonSource& SourceIn(const std::string& file) {
  // Never destroyed: a trace is saved from an exit handler.
  static auto& sources = *new std::unordered_map<std::string, PythonSource>();
  static auto& mutex = *new std::mutex();
  const std::scoped_lock lock(mutex);
  const auto [source, added] = sources.try_emplace(file);
  if (!added || StartsWith(file, "<")) return source->second;
  std::error_code unreadable;
  std::ostringstream text;
  // A script that came through a pipe must not be read again.
  if (std::filesystem::is_regular_file(file, unreadable)) text << std::ifstream(file).rdbuf();
  return source->second = {ModuleIn(std::filesystem::absolute(file, unreadable).lexically_normal()),
                           DefinitionsIn(text.str())};
}

}  // namespace

std::string DottedName(const std::string& file, int line, const std::string& own_name) {
  if (own_name == "<module>") return "";
  const PythonSource& source = SourceIn(file);
  const Definition* named = nullptr;
  // Also for the pieces that torch.compile makes of a function, whose names have line numbers.
  const Definition* around = nullptr;
  for (const Definition& one : source.definitions) {
    if (line > one.last_line) continue;
    if (line >= one.first_decorator && one.own_name == own_name) named = &one;
    if (line >= one.first_line) around = &one;
  }
  if (named == nullptr) named = around;
  // Python 3.12 no longer gives a comprehension a frame of its own.
  if (named == nullptr && StartsWith(own_name, "<") && own_name != "<lambda>") return "";
  return (source.module.empty() ? "" : source.module + ".") +
         (named != nullptr ? named->name : own_name);
}

}  // namespace gpuexpect::detail
