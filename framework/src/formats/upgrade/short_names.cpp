#include "formats/upgrade/short_names.h"

#include <algorithm>
#include <set>

#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;

std::string_view AfterLast(std::string_view text, std::string_view mark) {
  const std::size_t at = text.rfind(mark);
  return at == kNotFound ? text : text.substr(at + mark.size());
}

std::string_view OwnName(std::string_view function) {
  return AfterLast(AfterLast(function, "::"), ".");
}

// It is not known which part of a dotted name is the module.
std::vector<std::string> ShortPythonNames(std::string_view function) {
  const std::string own(OwnName(function));
  std::vector<std::string> names;
  for (std::size_t dot = 0; (dot = function.find('.')) != kNotFound;) {
    names.emplace_back(function.substr(0, dot));  // A lambda had its module's name.
    names.push_back(names.back() + "." + own);
    function.remove_prefix(dot + 1);
  }
  return names;
}

std::vector<std::string> ShortCppNames(std::string_view function) {
  const std::string_view own = AfterLast(function, "::");
  // A name was cut at its first "<", even in "operator<".
  return {std::string(own), std::string(own.substr(0, own.find('<'))),
          std::string(function.substr(0, function.find('<')))};
}

// It had the name of its type, or only the last word of that.
bool IsShortConversion(std::string_view pattern, std::string_view function) {
  if (!EndsWith(function, "::operator T")) return false;
  function.remove_suffix(1);
  constexpr std::string_view kLastWords = " char double int long short const ";
  return StartsWithAny(pattern, {function, "operator "}) ||
         kLastWords.find(" " + std::string(pattern.substr(0, pattern.find('\\'))) + " ") !=
             kNotFound;
}

bool IsLambdaName(std::string_view pattern) { return pattern == "operator()" || pattern == "_FUN"; }

// PyTorch's backward pass had no callers, and a node that was not known had no name.
bool IsShortBackward(std::string_view pattern, std::string_view innermost, PatternMatcher matches) {
  if (innermost.find("Backward") == kNotFound || innermost.find('.') != kNotFound) return false;
  return pattern == "torch::autograd" ||
         (OwnName(innermost) == innermost && matches(pattern, innermost));
}

}  // namespace

bool IsShortFunction(std::string_view pattern, std::string_view function, PatternMatcher matches) {
  if (matches(pattern, function) || IsShortConversion(pattern, function)) return true;
  const std::vector<std::string> names =
      function.find('.') != kNotFound ? ShortPythonNames(function) : ShortCppNames(function);
  return std::any_of(names.begin(), names.end(),
                     [&](const std::string& name) { return matches(pattern, name); });
}

bool IsShortRacePart(std::string_view pattern, std::string_view part, PatternMatcher matches) {
  const std::size_t in = part.find(" in ");
  const std::string work(part.substr(0, std::min(in, part.find('<'))));
  // A lambda had no name there in C++, and the interpreter's in Python.
  if (matches(pattern, part) || matches(pattern, work)) return true;
  if (in == kNotFound) return false;
  const std::string_view function = AfterLast(part.substr(in + 4), ", from ");
  const std::initializer_list<std::string_view> names{function, OwnName(function), "Python"};
  return std::any_of(names.begin(), names.end(), [&](std::string_view name) {
    return matches(pattern, work + " in " + std::string(name));
  });
}

bool IsShortChain(const std::vector<std::string>& patterns, const std::vector<std::string>& chain,
                  PatternMatcher matches) {
  if (patterns.size() == 1 && IsShortBackward(patterns[0], chain.at(0), matches)) return true;
  const bool has_lambda = std::any_of(patterns.begin(), patterns.end(), &IsLambdaName);
  const bool has_gap = std::count(patterns.begin(), patterns.end(), "*") > 0;
  if (has_gap && !has_lambda) return false;

  std::set<std::string_view> named;
  for (const std::string& pattern : patterns) {
    if (pattern == "*" || IsLambdaName(pattern)) continue;
    const auto first = std::find_if(chain.begin(), chain.end(), [&](const std::string& function) {
      return IsShortFunction(pattern, function, matches);
    });
    if (first == chain.end()) return false;
    for (const std::string& function : chain) {
      if (OwnName(function) == OwnName(*first) && IsShortFunction(pattern, function, matches))
        named.insert(function);
    }
  }
  // The functions around lambdas need not be on the stack: a thread pool's, and its task's.
  constexpr std::size_t kMostAroundLambdas = 2;
  return has_gap || chain.size() - named.size() <= (has_lambda ? kMostAroundLambdas : 0);
}

}  // namespace gpuexpect::detail
