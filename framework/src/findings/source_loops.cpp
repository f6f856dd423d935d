#include "findings/source_loops.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

enum class LoopKind : std::uint8_t { kNone, kFor, kWhile };

LoopKind LoopBegunBy(std::string_view token) {
  if (token == "while" || token == "do") return LoopKind::kWhile;
  return token == "for" ? LoopKind::kFor : LoopKind::kNone;
}

struct SourceLine {
  std::size_t indent = 0;
  std::vector<std::string> tokens;  // Words and single signs.

  [[nodiscard]] bool Has(std::string_view token) const {
    return std::find(tokens.begin(), tokens.end(), token) != tokens.end();
  }
};

std::size_t LengthOfWord(std::string_view text) {
  const auto is_letter = [&](unsigned char letter) {
    const bool separates_digits = letter == '\'' && text.front() >= '0' && text.front() <= '9';
    return std::isalnum(letter) != 0 || letter == '_' || separates_digits;
  };
  return static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_letter) -
                                  text.begin());
}

// Leaves out comments, strings and the preprocessor's lines.
class Tokenizer {
 public:
  explicit Tokenizer(Language language) : is_cpp_(language == Language::kCpp) {}

  SourceLine Read(std::string_view text) {
    SourceLine line{text.find_first_not_of(" \t"), {}};
    while (!text.empty()) text.remove_prefix(std::min(text.size(), Take(text, line)));
    // Only a string in three quotes and a comment in /* */ go on without a backslash.
    if (closer_.size() == 1 && !is_continued_) closer_ = "";
    is_continued_ = false;
    return line;
  }

 private:
  // Returns how many letters it has taken.
  std::size_t Take(std::string_view text, SourceLine& line) {
    if (!closer_.empty()) {
      is_continued_ = text == "\\" || text == "\\\r";
      if (StartsWith(text, closer_)) return std::exchange(closer_, "").size();
      return text.front() == '\\' ? 2 : 1;
    }
    using Pair = std::pair<std::string_view, std::string_view>;
    for (const auto& [opener, closer] : {is_cpp_ ? Pair("//", "\n") : Pair("'''", "'''"),
                                         is_cpp_ ? Pair("/*", "*/") : Pair("\"\"\"", "\"\"\""),
                                         Pair("#", "\n"), Pair("'", "'"), Pair("\"", "\"")}) {
      if (!StartsWith(text, opener)) continue;
      closer_ = closer;
      return opener.size();
    }
    const std::size_t length = std::max<std::size_t>(1, LengthOfWord(text));
    if (std::isspace(static_cast<unsigned char>(text.front())) == 0)
      line.tokens.emplace_back(text.substr(0, length));
    return length;
  }

  const bool is_cpp_;
  std::string_view closer_;  // Of what is being left out.
  bool is_continued_ = false;
};

LoopKind LoopOfLastInCpp(const std::vector<SourceLine>& lines) {
  struct Block {
    LoopKind around = LoopKind::kNone;
    LoopKind statement = LoopKind::kNone;  // The one that has begun and not yet ended.
    int parentheses = 0;

    [[nodiscard]] LoopKind Loop() const { return std::max(around, statement); }
  };
  std::vector<Block> blocks(1);
  LoopKind found = LoopKind::kNone;
  for (const SourceLine& line : lines) {
    found = blocks.back().Loop();
    for (const std::string& token : line.tokens) {
      if (token == "{") blocks.push_back({blocks.back().Loop()});
      if (token == "}" && blocks.size() > 1) blocks.pop_back();
      Block& block = blocks.back();
      block.parentheses += static_cast<int>(token == "(") - static_cast<int>(token == ")");
      block.statement = std::max(block.statement, LoopBegunBy(token));
      if ((token == ";" || token == "}") && block.parentheses == 0)
        block.statement = LoopKind::kNone;
      found = std::max(found, block.Loop());
    }
  }
  return found;
}

LoopKind LoopOfLastInPython(const std::vector<SourceLine>& lines) {
  LoopKind found = LoopKind::kNone;
  std::size_t indent = std::string::npos;
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    if (line->tokens.empty() || line->tokens.front() == ")" || line->indent >= indent) continue;
    indent = line->indent;
    for (const std::string& token : line->tokens) found = std::max(found, LoopBegunBy(token));
  }
  return found;
}

// A loop that goes on while work is ready only collects what has finished, as a pool's does.
bool RepeatsUntilReady(const SourceLine& line) {
  const std::string text = fmt::format("{}", fmt::join(line.tokens, " "));
  if (!line.Has("while") || line.Has("[")) return false;
  return ContainsAny(text, {") = = cudaErrorNotReady", ") = = CUDA_ERROR_NOT_READY",
                            ") ! = cudaSuccess", ") ! = CUDA_SUCCESS"}) ||
         (StartsWith(text, "while not ") && !line.Has("and") && !line.Has("or") &&
          ContainsAny(text, {". query ( ) :", ". done :"}));
}

}  // namespace

std::optional<LineOfLoop> ReadLineOfLoop(std::istream& source, Language language, int line) {
  Tokenizer tokenizer(language);
  std::vector<SourceLine> lines;
  for (std::string text; line > 0 && std::getline(source, text); --line)
    lines.push_back(tokenizer.Read(text));
  if (line != 0 || lines.empty()) return std::nullopt;
  const LoopKind loop =
      language == Language::kCpp ? LoopOfLastInCpp(lines) : LoopOfLastInPython(lines);
  const SourceLine& last = lines.back();
  const bool is_condition =
      last.Has("if") || (last.Has("for") && (last.Has("!") || last.Has("any")));
  const auto is_query = [](const std::string& token) {
    return token == "query" || token == "done" ||
           (StartsWith(token, "cu") && EndsWith(token, "Query"));
  };
  return LineOfLoop{
      loop != LoopKind::kNone, loop == LoopKind::kWhile || (loop == LoopKind::kFor && is_condition),
      std::any_of(last.tokens.begin(), last.tokens.end(), is_query), RepeatsUntilReady(last)};
}

}  // namespace gpuexpect::detail
