#include "trace/symbols.h"

#include <cxxabi.h>
#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "support/prefixes.h"

namespace gpuexpect::detail {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::size_t WordLength(std::string_view text) {
  const auto in_word = [](unsigned char letter) {
    return letter < 0x80 && (std::isalnum(letter) != 0 || letter == '_');
  };
  return static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), in_word) -
                                  text.begin());
}

// Whether `word` is `prefix`, then at least `count` of `letters`, then anything.
bool Continues(std::string_view word, std::string_view prefix, std::string_view letters,
               std::size_t count) {
  return StartsWith(word, prefix) && word.size() >= prefix.size() + count &&
         word.find_first_not_of(letters, prefix.size()) >= prefix.size() + count;
}

bool IsVolatileNamespace(std::string_view word) {
  constexpr std::string_view kHex = "0123456789abcdef";
  return word == "__cxx11" || StartsWith(word, "_GLOBAL__N_") ||
         (word.size() > 2 && Continues(word, "__", kDigits, word.size() - 2)) ||
         Continues(word, "_INTERNAL", kHex, 1) || Continues(word, "_INTERNAL_", kHex, 1) ||
         Continues(word, "THRUST_", kDigits, 6) || Continues(word, "CUB_", kDigits, 6) ||
         Continues(word, "_V_", kDigits, 6);
}

// By hand, because std::regex takes a hundred times as long, and a name can run to kilobytes.
std::string WithoutVolatileNamespaces(std::string_view rest) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  constexpr std::string_view kAbiTag = "[abi:";
  std::string text;
  while (!rest.empty()) {
    const std::size_t word = WordLength(rest);
    const std::size_t tag =
        StartsWith(rest, kAbiTag) ? kAbiTag.size() + WordLength(rest.substr(kAbiTag.size())) : 0;
    std::size_t length = std::max<std::size_t>(word, 1);
    if (StartsWith(rest, kAnonymous)) {
      length = kAnonymous.size();
    } else if (tag > kAbiTag.size() && StartsWith(rest.substr(tag), "]")) {
      length = tag + 1;
    } else if (StartsWith(rest.substr(word), "::") && IsVolatileNamespace(rest.substr(0, word))) {
      length = word + 2;
    } else {
      text += rest.substr(0, length);
    }
    rest.remove_prefix(length);
  }
  return text;
}

constexpr std::string_view kOperator = "operator";

// Of what follows the word "operator" in its name, such as "<<", " new[]" or " unsigned long".
std::size_t OperatorLength(std::string_view rest) {
  for (const std::string_view symbol :
       {"()", "->*", "->", "<=>", "<<=", ">>=", "<< ", "<<", ">>", "<=", ">=", "< ", "<", ">"}) {
    if (StartsWith(rest, symbol)) return symbol.size();
  }
  if (!StartsWithAny(rest, {" ", "\"\""})) return 0;
  std::size_t length = 0;
  for (int depth = 0; length < rest.size(); ++length) {
    if (depth == 0 && std::string_view("(),>").find(rest[length]) != rest.npos) break;
    if (rest[length] == '<') ++depth;
    if (rest[length] == '>') --depth;
  }
  return length;
}

// The same text, with underscores for the brackets and spaces that only name an operator.
std::string WithOperatorsHidden(std::string text) {
  for (std::size_t at = 0; (at = text.find(kOperator, at)) != text.npos;) {
    const bool begins_word = at == 0 || WordLength(std::string_view(text).substr(at - 1, 1)) == 0;
    at += kOperator.size();
    const std::size_t length = begins_word ? OperatorLength(std::string_view(text).substr(at)) : 0;
    text.replace(at, length, length, '_');
  }
  return text;
}

// A demangled function name, cut where its brackets are balanced.
struct FunctionName {
  struct Scope {
    // With template arguments, and for a function around a lambda or a class, with parameters.
    std::string text;
    std::size_t before_templates = 0;
    std::size_t before_parameters = 0;
  };

  std::vector<Scope> scopes;  // The function's own name is last.
  std::string parameters;
};

// It reads from the end and stops before the return type, which can hold any expression.
FunctionName Split(std::string_view demangled) {
  const std::string text = WithoutVolatileNamespaces(demangled);
  const std::string hidden = WithOperatorsHidden(text);
  const std::string_view shape = hidden;
  FunctionName name;
  std::size_t end = text.size();
  std::size_t parameters = end;
  const auto add_scope = [&](std::size_t start) {
    if (name.scopes.empty()) {
      name.parameters = text.substr(parameters);
      end = parameters;
    }
    const std::size_t size = end - start;
    name.scopes.insert(name.scopes.begin(),
                       {text.substr(start, size), std::min(shape.substr(start).find('<'), size),
                        parameters - start});
  };
  int brackets = 0;
  int angles = 0;  // Inside other brackets they may be comparisons.
  std::size_t start = text.size();
  for (; start > 0; --start) {
    const char letter = shape[start - 1];
    if (letter == ')' || letter == '}') ++brackets;
    if ((letter == '(' || letter == '{') && brackets > 0) --brackets;
    if (brackets > 0) continue;
    if (letter == '>') ++angles;
    if (letter == '<' && angles > 0) --angles;
    if (angles > 0) continue;
    if (letter == '(') parameters = start - 1;
    // Such as " const", which follows the parameters.
    const bool qualifies = parameters == end &&
                           StartsWithAny(shape.substr(start), {"const", "volatile", "&", "["}) &&
                           shape.rfind(')', start) != shape.npos;
    if (letter == ' ' && !qualifies) break;
    if (!EndsWith(shape.substr(0, start), "::")) continue;
    add_scope(start);
    parameters = end = --start - 1;
  }
  add_scope(start);
  return name;
}

std::string Join(const FunctionName& name, std::size_t first_scope, bool with_templates) {
  std::string text;
  for (std::size_t at = first_scope; at < name.scopes.size(); ++at) {
    const FunctionName::Scope& scope = name.scopes[at];
    if (at != first_scope) text += "::";
    text += with_templates ? scope.text : scope.text.substr(0, scope.before_templates);
  }
  return text;
}

// Compilers spell the type of a conversion differently, and it may be a template's argument.
std::string OwnName(const FunctionName::Scope& scope) {
  std::string name =
      scope.text.substr(0, std::min(scope.before_templates, scope.before_parameters));
  if (EndsWith(name, " ")) name.pop_back();
  if (!StartsWith(name, "operator ")) return name;
  for (std::string word : {"operator new", "operator delete"}) {
    if (name == word || StartsWith(name, word + "<")) return word;
    if (StartsWithAny(name, {word + "[]", word + " []"})) return word + "[]";
  }
  return "operator T";
}

std::string_view WithoutQualifiers(std::string_view function) {
  for (const std::string_view qualifier : {" &", " &&", " volatile", " const"}) {
    if (EndsWith(function, qualifier)) function.remove_suffix(qualifier.size());
  }
  return function;
}

}  // namespace

std::string Demangle(std::string_view symbol) {
  // With separate compilation, nvcc prefixes the symbols of static kernels.
  const std::size_t start = StartsWith(symbol, "__nv_static_") ? symbol.find("__Z") + 1 : 0;
  std::string mangled(symbol.substr(start));
  // Without this check a C function called "f" would become "float".
  if (!StartsWith(mangled, "_Z")) return mangled;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? std::string(text.get()) : mangled;
}

std::string PlainCallName(std::string_view api_name) {
  if (StartsWith(api_name, "__")) api_name.remove_prefix(2);
  for (std::size_t at = 0; (at = api_name.rfind('_')) != std::string_view::npos;) {
    const std::string_view suffix = api_name.substr(at);
    const bool is_version =
        suffix.size() > 2 && Continues(suffix, "_v", kDigits, suffix.size() - 2);
    if (!is_version && suffix != "_ptsz" && suffix != "_ptds") break;
    api_name.remove_suffix(suffix.size());
  }
  return std::string(api_name);
}

std::string StableName(std::string_view demangled) { return Join(Split(demangled), 0, true); }

// Blame asks for this several times for each frame, and call stacks share most of their frames.
std::string QualifiedName(std::string_view demangled) {
  constexpr std::size_t kMostKept = 10'000;
  // Never destroyed: a trace is saved from an exit handler.
  static auto& kept = *new std::map<std::string, std::string, std::less<>>();
  static auto& mutex = *new std::mutex();
  const std::scoped_lock lock(mutex);
  if (const auto found = kept.find(demangled); found != kept.end()) return found->second;
  if (kept.size() == kMostKept) kept.clear();
  return kept.emplace(demangled, Join(Split(demangled), 0, false)).first->second;
}

std::string BareName(std::string_view demangled) {
  const FunctionName name = Split(demangled);
  return Join(name, name.scopes.size() - 1, false);
}

std::string NameInSource(std::string_view demangled) {
  const FunctionName name = Split(demangled);
  std::string text;
  bool in_function = false;
  for (std::size_t at = 0; at < name.scopes.size(); ++at) {
    const FunctionName::Scope& scope = name.scopes[at];
    if (StartsWith(scope.text, "{default arg")) continue;
    const bool is_lambda = StartsWithAny(scope.text, {"{lambda", "{unnamed", "$_"});
    if (!is_lambda || !in_function)
      text.append(text.empty() ? "" : "::").append(is_lambda ? "{lambda}" : OwnName(scope));
    if (is_lambda) ++at;  // Its call operator, or what else the compiler has given it.
    in_function = is_lambda || scope.before_parameters < scope.text.size();
  }
  return text;
}

std::string WithoutEnclosingParameters(std::string_view text) {
  std::string kept;
  // Positions in `kept`: of each bracket that is still open, and by its end, of each closed pair.
  std::vector<std::size_t> open;
  std::map<std::size_t, std::size_t> closed;
  for (; !text.empty(); text.remove_prefix(1)) {
    while (StartsWith(text, "::")) {
      const std::string_view before = WithoutQualifiers(kept);
      const auto parameters = closed.find(before.size());
      if (parameters == closed.end() || EndsWith(before, "operator()")) break;
      kept.resize(parameters->second);
      closed.erase(closed.upper_bound(kept.size()), closed.end());
    }
    if (text.front() == '(') open.push_back(kept.size());
    kept += text.front();
    if (text.front() != ')' || open.empty()) continue;
    closed[kept.size()] = open.back();
    open.pop_back();
  }
  return kept;
}

bool IsOpenMp(std::string_view library) {
  return StartsWithAny(library.substr(library.rfind('/') + 1),
                       {"libgomp.", "libgomp-", "libomp.", "libomp-", "libiomp5"});
}

std::string Fingerprint(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a.
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

bool HasWildcard(std::string_view glob) {
  return glob.find_first_of("*?") != std::string_view::npos;
}

bool MatchesGlob(std::string_view glob, std::string_view text) {
  if (glob == text) return true;
  if (!HasWildcard(glob)) return false;
  std::string pattern;
  for (const char letter : glob) {
    if (letter == '[' || letter == '\\') pattern += '\\';
    pattern += letter;
  }
  return fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

bool MatchesFunction(std::string_view glob, std::string_view demangled) {
  // In Python, "save_*" must not stand for every function of a module save_utils.
  if (glob.find('.') == glob.npos && demangled.find_first_of("(:") == demangled.npos)
    demangled.remove_prefix(demangled.rfind('.') + 1);
  if (MatchesGlob(glob, demangled)) return true;
  for (std::size_t dot = 0; (dot = demangled.find('.', dot)) != demangled.npos;) {
    if (MatchesGlob(glob, demangled.substr(++dot))) return true;
  }
  const FunctionName name = Split(demangled);
  for (std::size_t first_scope = 0; first_scope < name.scopes.size(); ++first_scope) {
    for (const bool with_templates : {false, true}) {
      const std::string form = Join(name, first_scope, with_templates);
      if (MatchesGlob(glob, form) || MatchesGlob(glob, form + name.parameters)) return true;
    }
  }
  return false;
}

}  // namespace gpuexpect::detail
