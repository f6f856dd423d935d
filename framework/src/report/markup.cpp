#include "report/markup.h"

#include <fmt/format.h>

namespace gpuexpect::detail {
namespace {

// More backticks than the text has in a row.
std::string FenceFor(std::string_view text, std::size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

// Each special character becomes its code in that form.
std::string WithCodes(std::string_view text, std::string_view special,
                      fmt::format_string<int> form) {
  std::string coded;
  for (const char letter : text) {
    coded += special.find(letter) != std::string_view::npos ? fmt::format(form, int{letter})
                                                            : std::string(1, letter);
  }
  return coded;
}

}  // namespace

std::string OneLine(std::string_view text) {
  std::string line;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '\n') {
      line += "\\n";
    } else if (byte < ' ' || byte == 0x7f) {
      line += fmt::format("\\x{:02x}", byte);
    } else {
      line += letter;
    }
  }
  return line;
}

std::string ShellWord(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+%./";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos)
    return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

std::string HtmlText(std::string_view text, std::string_view special) {
  return WithCodes(text, special, "&#{};");
}

std::string HtmlHead(std::string_view title, std::string_view style, Scripts scripts) {
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; {}style-src "
      "'unsafe-inline'\">\n<meta name=\"viewport\" content=\"width=device-width\">\n"
      "<title>{}</title>\n<style>\n{}</style>\n",
      scripts == Scripts::kInline ? "script-src 'unsafe-inline'; " : "", HtmlText(title), style);
}

std::string PercentEncoded(std::string_view text, std::string_view special) {
  return WithCodes(text, special, "%{:02X}");
}

std::string MarkdownCode(std::string_view text) {
  const std::string line = OneLine(text);
  const std::string fence = FenceFor(line, 1);
  // Markdown strips one space from each end, which keeps a backtick there off the fence.
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 || line.empty() ? " " : "", line);
}

std::string MarkdownCodeInTable(std::string_view text) {
  std::string cell;
  for (const char letter : MarkdownCode(text))
    cell += letter == '|' ? "\\|" : std::string(1, letter);
  return cell;
}

std::string MarkdownBlock(std::string_view text) {
  return fmt::format("{0}text\n{1}\n{0}\n", FenceFor(text, 3), text);
}

}  // namespace gpuexpect::detail
