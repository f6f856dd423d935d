#include "trace/json_file.h"

#include <gpuexpect/errors.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <system_error>

#include "trace/input_file.h"

namespace gpuexpect::detail {
namespace {

std::string ReadText(const std::filesystem::path& path) {
  InputFile file(path);
  return {std::istreambuf_iterator<char>(&file), {}};
}

nlohmann::json Parse(const std::string& text, const std::string& name) {
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    if (const std::size_t marker = text.find("<<<<<<< "); marker != std::string::npos) {
      const std::string_view before(text.data(), marker);
      throw Error(fmt::format("{}: unresolved merge conflict at line {}", name,
                              std::count(before.begin(), before.end(), '\n') + 1));
    }
    const std::string_view what = error.what();  // Starts with "[json.exception.ID] ".
    throw Error(fmt::format("{}: not valid UTF-8 JSON: {}", name, what.substr(what.find(' ') + 1)));
  }
}

}  // namespace

bool Field::Has(const std::string& key) const {
  Require(value_->is_object(), "an object");
  return value_->contains(key);
}

Field Field::operator[](const std::string& key) const {
  if (!Has(key)) Fail(fmt::format("has no \"{}\"", key));
  return {value_->at(key), place_ + "/" + key};
}

std::vector<Field> Field::Items() const {
  Require(value_->is_array(), "an array");
  std::vector<Field> items;
  items.reserve(value_->size());
  for (const nlohmann::json& item : *value_) {
    items.emplace_back(item, fmt::format("{}/{}", place_, items.size()));
  }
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
  for (const auto& [key, value] : Members()) {
    if (std::find(keys.begin(), keys.end(), key) == keys.end()) {
      value.Fail(fmt::format("is not a known key; those are {}", fmt::join(keys, ", ")));
    }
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
  Fail(fmt::format(
      "should be {}, but is {}", type,
      value_->is_structured() ? fmt::format("an {}", value_->type_name()) : value_->dump()));
}

void Field::Fail(std::string_view problem) const {
  throw Error(fmt::format("{}{} {}", place_, place_.back() == ' ' ? "the file" : "", problem));
}

JsonFile::JsonFile(const std::filesystem::path& path, std::string_view format, int newest_version)
    : name_(path.string()), document_(Parse(ReadText(path), name_)) {
  const Field root = Root();
  if (!root.Has("format")) root.Fail(fmt::format("is not a {}: it has no \"format\"", format));
  if (root["format"].Text() != format) {
    root.Fail(fmt::format("is a {}, not a {}", root["format"].Text(), format));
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

void WriteAtomically(const std::filesystem::path& path, std::string_view text) {
  std::error_code error;
  // Resolved first, so that a symbolic link is written through rather than replaced.
  const std::filesystem::path target =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  if (!error) std::filesystem::create_directories(target.parent_path(), error);
  if (!error) {
    const std::filesystem::path draft =
        target.parent_path() / fmt::format(".gpuexpect-{}.tmp", gettid());
    std::ofstream file(draft, std::ios::binary);
    file << text;
    file.close();
    if (file) {
      std::filesystem::rename(draft, target, error);
    } else {
      error.assign(errno, std::generic_category());
    }
    std::error_code already_gone;
    std::filesystem::remove(draft, already_gone);
  }
  if (error) throw Error(fmt::format("cannot write {}: {}", path.string(), error.message()));
}

}  // namespace gpuexpect::detail
