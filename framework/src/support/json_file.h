// What the trace and baseline files share: reading with errors that name the place.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/input_file.h"
#include "support/json_parser.h"

namespace gpuexpect::detail {

class JsonFile;

// A value in a parsed file that knows its place. Accessors throw Error on a missing key, a wrong
// type or a number out of range. It refers to the document, which must outlive it.
class Field {
 public:
  Field(const nlohmann::json& value, const JsonFile& file) : value_(&value), file_(&file) {}

  [[nodiscard]] bool Has(const std::string& key) const;
  Field operator[](const std::string& key) const;
  [[nodiscard]] bool IsNull() const { return value_->is_null(); }
  [[nodiscard]] bool IsText() const { return value_->is_string(); }
  [[nodiscard]] bool IsList() const { return value_->is_array(); }
  [[nodiscard]] std::vector<Field> Items() const;
  [[nodiscard]] std::vector<std::pair<std::string, Field>> Members() const;
  // Fails on any other key, which a rewrite of the file would drop.
  void AllowOnly(const std::vector<std::string_view>& keys) const;

  [[nodiscard]] const std::string& Text() const;
  [[nodiscard]] bool Flag() const;
  [[nodiscard]] double Number() const;  // Not negative.

  // From minus `most` to `most`.
  [[nodiscard]] std::int64_t WholeEitherWay(std::int64_t most) const;
  [[nodiscard]] int Signed() const {
    return static_cast<int>(WholeEitherWay(std::numeric_limits<int>::max()));
  }

  // From zero to `most`.
  template <typename Integer>
  [[nodiscard]] Integer Whole(Integer most = std::numeric_limits<Integer>::max()) const {
    return static_cast<Integer>(WholeUpTo(static_cast<std::uint64_t>(most)));
  }

  // The position of this text among `words`.
  template <typename Words>
  [[nodiscard]] std::size_t PositionIn(const Words& words) const {
    const auto found = std::find(words.begin(), words.end(), Text());
    if (found == words.end())
      Fail(fmt::format("is \"{}\", not one of {}", Excerpt(Text()), fmt::join(words, ", ")));
    return static_cast<std::size_t>(found - words.begin());
  }

  [[noreturn]] void Fail(std::string_view problem) const;

 private:
  [[nodiscard]] std::uint64_t WholeUpTo(std::uint64_t most) const;
  void Require(bool has_type, std::string_view type) const;

  const nlohmann::json* value_;
  const JsonFile* file_;
};

// A parsed file whose "format" is the one asked for, in a version this release reads.
class JsonFile {
 public:
  JsonFile(InputFile& file, std::string_view format, int newest_version)
      : JsonFile(ParseJsonFile(file), file.name(), format, newest_version) {}
  JsonFile(JsonDocument document, std::string name, std::string_view format, int newest_version);

  [[nodiscard]] Field Root() const { return {document_.value, *this}; }
  // For formats/upgrade/, which brings the contents into today's form before they are read.
  [[nodiscard]] nlohmann::json& document() { return document_.value; }
  [[noreturn]] void Fail(const nlohmann::json& value, std::string_view problem) const;

 private:
  std::string name_;
  JsonDocument document_;
};

// Bytes that are not UTF-8 become U+FFFD. A negative `indent` gives one line.
std::string JsonText(const nlohmann::ordered_json& value, int indent = -1);

}  // namespace gpuexpect::detail
