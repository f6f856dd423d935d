#include "support/json_file.h"

#include <fmt/ranges.h>
#include <gpuexpect/errors.h>

#include <algorithm>
#include <cmath>

namespace gpuexpect::detail {

bool Field::Has(const std::string& key) const {
  Require(value_->is_object(), "an object");
  return value_->contains(key);
}

Field Field::operator[](const std::string& key) const {
  if (!Has(key)) Fail(fmt::format("has no \"{}\"", key));
  return {value_->at(key), *file_};
}

std::vector<Field> Field::Items() const {
  Require(value_->is_array(), "an array");
  std::vector<Field> items;
  items.reserve(value_->size());
  for (const nlohmann::json& item : *value_) items.emplace_back(item, *file_);
  return items;
}

std::vector<std::pair<std::string, Field>> Field::Members() const {
  Require(value_->is_object(), "an object");
  std::vector<std::pair<std::string, Field>> members;
  for (const auto& member : value_->items()) {
    members.emplace_back(member.key(), (*this)[member.key()]);
  }
  return members;
}

void Field::AllowOnly(const std::vector<std::string_view>& keys) const {
  Require(value_->is_object(), "an object");
  for (const auto& [key, value] : value_->get_ref<const nlohmann::json::object_t&>()) {
    if (std::find(keys.begin(), keys.end(), key) == keys.end())
      file_->Fail(value, fmt::format("is not a known key; those are {}", fmt::join(keys, ", ")));
  }
}

const std::string& Field::Text() const {
  Require(value_->is_string(), "a string");
  return value_->get_ref<const std::string&>();
}

bool Field::Flag() const {
  Require(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

double Field::Number() const {
  Require(value_->is_number() && value_->get<double>() >= 0, "a number, 0 or more");
  return value_->get<double>();
}

std::int64_t Field::WholeEitherWay(std::int64_t most) const {
  const double number = value_->is_number() ? value_->get<double>() : NAN;
  Require(std::abs(number) <= static_cast<double>(most) && std::floor(number) == number,
          "a whole number");
  return value_->get<std::int64_t>();
}

std::uint64_t Field::WholeUpTo(std::uint64_t most) const {
  // Some JSON tools write 16 as 16.0. Up to here a double holds every whole number.
  constexpr double kExactLimit = 0x1p53;
  const double number = value_->is_number() ? value_->get<double>() : -1;
  const bool whole = value_->is_number_unsigned() ||
                     (number >= 0 && number <= kExactLimit && std::floor(number) == number);
  if (!whole || value_->get<std::uint64_t>() > most) {
    Require(false, fmt::format("a whole number from 0 to {}", most));
  }
  return value_->get<std::uint64_t>();
}

void Field::Require(bool has_type, std::string_view type) const {
  if (has_type) return;
  Fail(fmt::format("should be {}, but is {}", type,
                   value_->is_structured() ? fmt::format("an {}", value_->type_name())
                                           : Excerpt(value_->dump())));
}

void Field::Fail(std::string_view problem) const { file_->Fail(*value_, problem); }

void JsonFile::Fail(const nlohmann::json& value, std::string_view problem) const {
  const nlohmann::json& root = document_.value;
  throw Error(fmt::format("{}: {} {}", name_, &value == &root ? "the file" : PlaceOf(value, root),
                          problem));
}

JsonFile::JsonFile(JsonDocument document, std::string name, std::string_view format,
                   int newest_version)
    : name_(std::move(name)), document_(std::move(document)) {
  const Field root = Root();
  if (!root.Has("format")) root.Fail(fmt::format("is not a {} file: it has no \"format\"", format));
  if (root["format"].Text() != format) {
    root.Fail(
        fmt::format("is a {}, not a {} file", Excerpt(document_.value["format"].dump()), format));
  }
  const int version = root["version"].Whole<int>();
  if (version < 1) root["version"].Fail("is 0, but versions start at 1");
  if (version > newest_version) {
    root.Fail(fmt::format("has version {}, and this gpuexpect reads up to {}. Upgrade gpuexpect",
                          version, newest_version));
  }
}

std::string JsonText(const nlohmann::ordered_json& value, int indent) {
  return value.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace gpuexpect::detail
