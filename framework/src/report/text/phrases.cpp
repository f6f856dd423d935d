#include "report/text/phrases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <set>
#include <unordered_map>
#include <utility>

#include "analysis/blame.h"
#include "report/markup.h"
#include "trace/symbols.h"

namespace gpuexpect::detail {
namespace {

// Without a Python function's module, which its file shows.
std::string FunctionBesideFile(const SourceLocation& frame) {
  if (frame.module != kPythonModule) return QualifiedName(frame.function);
  const std::filesystem::path file = frame.file;
  const std::string module = (file.stem() == "__init__" ? file.parent_path() : file).stem();
  const std::size_t at = ("." + frame.function).rfind("." + module + ".");
  return at == std::string::npos ? frame.function : frame.function.substr(at + module.size() + 1);
}

std::string FramePhrase(const SourceLocation& frame) {
  std::string text =
      frame.file.empty() ? fmt::format("{}+{:#x}", frame.module, frame.offset) : FileAndLine(frame);
  // A lambda's name says nothing that its line does not.
  const std::string function = FunctionBesideFile(frame);
  if (!function.empty() && function.find("operator()") == std::string::npos) {
    text += fmt::format(" in {}()", function);
  }
  return text;
}

std::string CallName(const Call& call) {
  return call.name.str().empty() ? "an untraced call" : OneLine(call.name.str());
}

std::string_view CopyNoun(Direction direction) {
  constexpr std::array kNouns{"copy", "upload", "download", "device copy", "host copy"};
  return kNouns.at(static_cast<std::size_t>(direction));
}

// `arguments` is what stands between a template's brackets.
std::string ShortArguments(std::string_view arguments) {
  constexpr std::size_t kLongest = 72;
  if (arguments.size() <= kLongest) return std::string(arguments);
  std::string text;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const auto in_word = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_';
    };
    // Namespaces go, but not the function that a lambda is named after.
    if (arguments.compare(at, 2, "::") != 0 || arguments.compare(at, 3, "::{") == 0 ||
        text.empty() || !in_word(static_cast<unsigned char>(text.back()))) {
      text += arguments[at];
      continue;
    }
    text.erase(std::find_if_not(text.rbegin(), text.rend(), in_word).base(), text.end());
    ++at;
  }
  if (text.size() > kLongest) {
    // It is cut between two words, unless one is so long that little would be left.
    constexpr std::size_t kHalf = kLongest / 2;
    const std::size_t head = text.find_last_of("<(,", kHalf) + 1;
    const std::size_t tail = text.find_first_of("<( ", text.size() - kHalf) + 1;
    text = fmt::format(
        "{} ... {}", text.substr(0, head > kHalf / 2 ? head : kHalf),
        text.substr(tail != 0 && text.size() - tail > kHalf / 2 ? tail : text.size() - kHalf));
  }
  return fmt::format("{} #{}", text, Fingerprint(arguments).substr(10));
}

// Where the bracket is that encloses that place, looking in the direction of `step`.
std::size_t EnclosingBracket(std::string_view name, std::size_t from, int step) {
  int depth = 0;
  for (std::size_t at = from; at < name.size(); step > 0 ? ++at : --at) {
    if (name[at] == '<') depth += step;
    if (name[at] == '>') depth -= step;
    if (depth < 0) return at;
  }
  return std::string_view::npos;
}

// The innermost template that holds the first difference. Empty if that is in none.
std::string DifferingArguments(std::string_view before, std::string_view now) {
  constexpr std::size_t kLongest = 32;
  constexpr std::size_t kNowhere = std::string_view::npos;
  const auto alike = [](const auto& a, const auto& a_end, const auto& b, const auto& b_end) {
    return static_cast<std::size_t>(std::mismatch(a, a_end, b, b_end).first - a);
  };
  const std::size_t same_start = alike(before.begin(), before.end(), now.begin(), now.end());
  const std::size_t start = now.substr(0, same_start).find_last_of("< ") + 1;
  const std::size_t open = EnclosingBracket(now, start - 1, -1);
  if (open == kNowhere) return "";
  const std::size_t same_end =
      std::min(alike(before.rbegin(), before.rend(), now.rbegin(), now.rend()),
               std::min(before.size(), now.size()) - same_start);
  const std::size_t tail =
      now.size() - std::min(now.find_first_of(",>", now.size() - same_end), now.size());
  const auto middle = [&](std::string_view name) {
    const std::string_view all = name.substr(start, name.size() - tail - start);
    const std::size_t end = all.find(',', std::max(2 * kLongest, same_start - start + 1));
    return std::string(all.substr(0, end)) + (end == kNowhere ? "" : ", ...");
  };
  const std::size_t name = now.substr(0, open).find_last_of("<: ") + 1;
  const std::string_view ahead = now.substr(open + 1, start - open - 1);
  const std::string_view rest = now.substr(now.size() - tail);
  const std::string_view behind = rest.substr(0, EnclosingBracket(rest, 0, 1));
  return fmt::format("{}<{}{} -> {}{}>", now.substr(name, open - name),
                     ahead.size() > kLongest ? "..., " : ahead, middle(before), middle(now),
                     behind.size() > kLongest ? ", ..." : behind);
}

}  // namespace

std::string Counted(std::size_t count, std::string_view noun, std::string_view plural) {
  if (count != 1 && !plural.empty()) return fmt::format("{} {}", count, plural);
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string Times(std::size_t count) {
  if (count == 1) return "once";
  return count == 2 ? "twice" : fmt::format("{} times", count);
}

std::string Listed(const std::vector<std::string>& items) {
  if (items.size() < 2) return items.empty() ? "" : items.front();
  return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

std::string FormatBytes(std::uint64_t bytes) {
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return Counted(bytes, "byte");
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.4g} {}", amount, kUnits.at(unit));
}

std::string FormatNanos(double nanoseconds) {
  constexpr std::array kUnits{"ns", "us", "ms", "s"};
  std::size_t unit = 0;
  for (; nanoseconds >= 1000 && unit + 1 < kUnits.size(); ++unit) nanoseconds /= 1000;
  return fmt::format("{:.4g} {}", nanoseconds, kUnits.at(unit));
}

std::string Indented(std::string_view text, std::string_view prefix) {
  std::string indented(prefix);
  for (const char letter : text) {
    indented += letter;
    if (letter == '\n') indented += prefix;
  }
  return indented;
}

std::string GroupedLines(const std::vector<std::string>& texts) {
  std::unordered_map<std::string_view, std::size_t> repeats;
  for (const std::string& text : texts) ++repeats[text];
  std::string lines;
  for (const std::string& text : texts) {
    const std::size_t count = std::exchange(repeats[text], 0);
    if (count > 0) lines += "\n" + Indented(count > 1 ? Times(count) + ": " + text : text, "    ");
  }
  return lines;
}

std::string WithShortTemplates(std::string_view text) {
  std::string shortened;
  for (std::size_t open = 0; (open = text.find('<')) != std::string_view::npos;) {
    std::size_t close = open;
    for (int depth = 0; close < text.size(); ++close) {
      depth += text[close] == '<' ? 1 : 0;
      if (text[close] == '>' && --depth == 0) break;
    }
    shortened += text.substr(0, open + 1);
    shortened += ShortArguments(text.substr(open + 1, close - open - 1));
    text.remove_prefix(close);
  }
  return shortened.append(text);
}

std::string ShortName(std::string_view name) { return OneLine(WithShortTemplates(name)); }

std::string BecamePhrase(const std::string& before, const std::string& now) {
  const bool are_short = WithShortTemplates(before) == before && WithShortTemplates(now) == now;
  const std::string arguments = are_short ? "" : DifferingArguments(before, now);
  if (arguments.empty()) return ShortName(before) + " became " + ShortName(now);
  return OneLine(
      fmt::format("{}<...> became one with {}", now.substr(0, now.find('<')), arguments));
}

std::string ShortKernelName(const std::string& demangled) {
  // An imported trace can call a kernel anything.
  if (demangled.empty() || demangled.back() != ')') return OneLine(demangled);
  return ShortName(WithoutEnclosingParameters(StableName(demangled)));
}

std::string StreamPhrase(const Pass& pass, Index number) {
  const Stream& stream = pass.streams[number];
  if (stream.kind == StreamKind::kLegacy) return "the legacy default stream";
  if (stream.kind == StreamKind::kPerThread) return "the per-thread default stream";
  if (stream.name.empty()) return fmt::format("unnamed stream #{}", number + 1);
  return fmt::format("stream {:?}", stream.name);
}

std::string PlacePhrase(const Call& call) {
  const Blame blame = BlameFor(call);
  std::string text = blame.library.empty() ? "" : " inside " + blame.library;
  if (blame.site != nullptr) text += " at " + FramePhrase(*blame.site);
  if (blame.caller != nullptr) text += fmt::format(" (called from {})", FramePhrase(*blame.caller));
  return OneLine(text);
}

std::string ChainPhrase(const Call& call) {
  constexpr std::size_t kMostInside = 2;
  constexpr std::size_t kMostCallers = 4;
  const BlameChain chain = ChainFor(call);
  std::string text;
  for (std::size_t at = 0; at < chain.callers.size(); ++at) {
    if (at + 1 < kMostCallers || at + 1 == chain.callers.size()) {
      text += fmt::format(", {}from {}", at == 0 ? "called " : "", FramePhrase(*chain.callers[at]));
    } else if (at + 1 == kMostCallers) {
      text += ", ...";
    }
  }
  std::vector<std::string> inside;
  for (const SourceLocation* frame : chain.inside) {
    if (inside.size() < kMostInside) inside.push_back(FramePhrase(*frame));
  }
  if (!inside.empty()) text += fmt::format(" (in a package: {})", fmt::join(inside, ", from "));
  return OneLine(text);
}

std::string CallPhrase(const Call& call) { return CallName(call) + PlacePhrase(call); }

std::string CallOnStreamPhrase(const Pass& pass, const Call& call) {
  const std::string stream = call.stream != kNone ? " on " + StreamPhrase(pass, call.stream) : "";
  return CallName(call) + stream + PlacePhrase(call);
}

std::string TransferPhrase(const Op& op) {
  return fmt::format("{} of {}",
                     op.kind == OperationKind::kMemset ? "memset" : CopyNoun(op.direction),
                     FormatBytes(op.bytes));
}

std::string OpPhrase(const Pass& pass, Index index) {
  const Op& op = pass.ops[index];
  const std::string what = op.kind == OperationKind::kKernel
                               ? "kernel " + ShortKernelName(op.name.str())
                               : TransferPhrase(op);
  return fmt::format("{} on {}{}", what, StreamPhrase(pass, op.stream),
                     PlacePhrase(OriginOf(pass, op)));
}

std::string WorkPhrase(const Trace& trace) {
  if (trace.passes.empty()) return "no passes";
  const Pass& pass = trace.passes.front();
  std::set<Index> streams;
  std::size_t count = 0;
  for (const Op& op : pass.ops) {
    if (!pass.InScope(op)) continue;
    streams.insert(op.stream);
    ++count;
  }
  return fmt::format("{} on {}", Counted(count, "operation"), Counted(streams.size(), "stream"));
}

}  // namespace gpuexpect::detail
