// Puts text from a trace or a test into other languages, where it stays text.
#pragma once

#include <string>
#include <string_view>

namespace gpuexpect::detail {

// Control characters become escapes such as \n.
std::string OneLine(std::string_view text);

// One word of a POSIX shell command.
std::string ShellWord(std::string_view text);

// For element content and quoted attributes. With other `special` characters, for Markdown's prose.
std::string HtmlText(std::string_view text, std::string_view special = "&<>\"'");

// Up to the body of a page that loads nothing. The title is text, and the style is CSS.
enum class Scripts : bool { kNone, kInline };
std::string HtmlHead(std::string_view title, std::string_view style, Scripts scripts);

// Those characters become "%0A" and the like.
std::string PercentEncoded(std::string_view text, std::string_view special);

// An inline code span on one line. In a table, a '|' needs an escape that would show elsewhere.
std::string MarkdownCode(std::string_view text);
std::string MarkdownCodeInTable(std::string_view text);
// A fenced block, with its last line break.
std::string MarkdownBlock(std::string_view text);

}  // namespace gpuexpect::detail
