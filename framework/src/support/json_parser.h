// Parsing that refuses, with the place, what nlohmann/json would take in silence or without end.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "support/input_file.h"

namespace gpuexpect::detail {

// Owns a parsed value, and frees it without allocating. nlohmann/json's own destructor allocates,
// which ends the process if memory has just run out.
struct JsonDocument {
  JsonDocument(nlohmann::json parsed = nullptr)  // NOLINT(google-explicit-constructor)
      : value(std::move(parsed)) {}
  JsonDocument(JsonDocument&& other) noexcept = default;
  JsonDocument& operator=(JsonDocument&& other) noexcept {
    value.swap(other.value);
    return *this;
  }
  ~JsonDocument();

  [[nodiscard]] bool HasFormat(std::string_view format) const;

  nlohmann::json value;
};

// Throws Error, also on a repeated key and on nesting past the limit.
JsonDocument ParseJsonFile(InputFile& file);

// The same for one value of several, which it reads no further than. Errors name it by `name`.
JsonDocument ParseJsonValue(InputFile& file, const std::string& name);
// Reads past any white space.
bool OnlySpaceIsLeft(InputFile& file);

// For a SAX handler's parse_error. Throws Error.
[[noreturn]] void FailSyntax(const std::string& file, const std::string& token,
                             const nlohmann::json::exception& error);
[[noreturn]] void FailNesting(const std::string& file, const std::string& place);

// The JSON pointer of a value inside `root`.
std::string PlaceOf(const nlohmann::json& value, const nlohmann::json& root);

// At most a line of it, for a message.
std::string Excerpt(std::string text);

}  // namespace gpuexpect::detail
