// Parsing that refuses, with the place, what nlohmann/json would take in silence or without end.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "support/input_file.h"

namespace gpuexpect::detail {

// Throws Error, also on a repeated key and on nesting past the limit.
nlohmann::json ParseJsonFile(InputFile& file);

// The same for one value of several, which it reads no further than. Errors name it by `name`.
nlohmann::json ParseJsonValue(InputFile& file, const std::string& name);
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
