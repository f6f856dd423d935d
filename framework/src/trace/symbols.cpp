#include "trace/symbols.h"

#include <cxxabi.h>
#include <fnmatch.h>

#include <cstdlib>
#include <memory>
#include <regex>
#include <vector>

namespace gpuexpect::detail {
namespace {

std::string WithoutVolatileNamespaces(std::string_view demangled) {
  static const std::regex& kVolatile = *new std::regex(
      R"(\(anonymous namespace\)::|\b(?:_GLOBAL__N_\w*|_INTERNAL_?[0-9a-f]\w*|__\d+|__cxx11)::)"
      R"(|\b(?:THRUST|CUB|_V)_\d{6}\w*::|\[abi:\w+\])");
  return std::regex_replace(std::string(demangled), kVolatile, "");
}

// A demangled function name, cut where its brackets are balanced.
struct FunctionName {
  std::vector<std::string> scopes;  // With template arguments; the function's own name is last.
  std::string parameters;
};

FunctionName Split(std::string_view demangled) {
  const std::string text = WithoutVolatileNamespaces(demangled);
  FunctionName name{{""}, ""};
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (depth == 0 && text.compare(at, 2, "::") == 0) {
      // What looked like parameters belongs to a function that encloses a lambda or local class.
      name.scopes.back() += name.parameters;
      name.parameters.clear();
      name.scopes.emplace_back();
      ++at;
    } else if (depth == 0 && text.compare(at, 10, "operator()") == 0) {
      name.scopes.back() += "operator()";
      at += 9;
    } else if (depth == 0 && letter == ' ' && name.parameters.empty() &&
               name.scopes.back() != "operator") {
      name.scopes = {""};  // All so far was the return type.
    } else {
      const bool in_parameters = !name.parameters.empty() || (depth == 0 && letter == '(');
      (in_parameters ? name.parameters : name.scopes.back()) += letter;
      if (letter == '<' || letter == '(' || letter == '{') ++depth;
      if ((letter == '>' || letter == ')' || letter == '}') && depth > 0) --depth;
    }
  }
  return name;
}

std::string Join(const FunctionName& name, std::size_t first_scope, bool with_templates) {
  std::string text;
  for (std::size_t at = first_scope; at < name.scopes.size(); ++at) {
    const std::string& scope = name.scopes[at];
    if (at != first_scope) text += "::";
    text += with_templates ? scope : scope.substr(0, scope.find('<'));
  }
  return text;
}

}  // namespace

std::string Demangle(std::string_view symbol) {
  // With separate compilation, nvcc prefixes the symbols of static kernels.
  const std::size_t start = symbol.rfind("__nv_static_", 0) == 0 ? symbol.find("__Z") + 1 : 0;
  std::string mangled(symbol.substr(start));
  // Without this check a C function called "f" would become "float".
  if (mangled.rfind("_Z", 0) != 0) return mangled;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? std::string(text.get()) : mangled;
}

std::string PlainCallName(std::string_view api_name) {
  // Never destroyed: a recorded program makes CUDA calls from its static destructors.
  static const std::regex& kDecoration = *new std::regex(R"(^__|(_v\d+|_ptsz|_ptds)+$)");
  return std::regex_replace(std::string(api_name), kDecoration, "");
}

std::string StableName(std::string_view demangled) { return Join(Split(demangled), 0, true); }

std::string QualifiedName(std::string_view demangled) { return Join(Split(demangled), 0, false); }

std::string BareName(std::string_view demangled) {
  const FunctionName name = Split(demangled);
  return Join(name, name.scopes.size() - 1, false);
}

bool MatchesGlob(std::string_view glob, std::string_view text) {
  std::string pattern;
  for (const char letter : glob) {
    if (letter == '[' || letter == '\\') pattern += '\\';
    pattern += letter;
  }
  return glob == text || fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

bool MatchesFunction(std::string_view glob, std::string_view demangled) {
  if (MatchesGlob(glob, demangled)) return true;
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
