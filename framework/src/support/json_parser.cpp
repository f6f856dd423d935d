#include "support/json_parser.h"

#include <fmt/format.h>
#include <gpuexpect/errors.h>

#include <array>
#include <cctype>
#include <istream>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace gpuexpect::detail {
namespace {

using Json = nlohmann::json;

class DocumentBuilder final : public Json::json_sax_t {
 public:
  DocumentBuilder(std::string file, Json& root) : file_(std::move(file)), root_(root) {}

  bool null() override { return Put(nullptr); }
  bool boolean(bool value) override { return Put(value); }
  bool number_integer(number_integer_t value) override { return Put(value); }
  bool number_unsigned(number_unsigned_t value) override { return Put(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return Put(value); }
  bool string(string_t& value) override { return Put(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return Open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return Open(Json::array()); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  // A merge that keeps both sides leaves a key twice, and one of the values would be lost.
  bool key(string_t& key) override {
    const auto [member, added] = open_.back()->emplace(key, nullptr);
    next_ = &*member;
    if (!added) throw Error(fmt::format("{}: {} is there twice", file_, PlaceOf(*next_, root_)));
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& token,
                   const Json::exception& error) override {
    FailSyntax(file_, token, error);
  }

 private:
  bool Put(Json value) {
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->emplace_back();
    *next_ = std::move(value);
    return true;
  }
  bool Open(Json empty) {
    Put(std::move(empty));
    open_.push_back(next_);
    if (open_.size() > kDeepestNesting) FailNesting(file_, PlaceOf(*open_[2], root_));
    return true;
  }
  bool Close() {
    open_.pop_back();
    return true;
  }

  std::string file_;
  Json& root_;
  Json* next_ = &root_;
  std::vector<Json*> open_;
};

// NOLINTNEXTLINE(misc-no-recursion): no deeper than kDeepestNesting.
std::optional<std::string> Find(const Json& value, const Json& within) {
  if (&value == &within) return "";
  if (!within.is_structured()) return std::nullopt;
  for (const auto& member : within.items()) {
    if (const auto rest = Find(value, member.value())) return "/" + Excerpt(member.key()) + *rest;
  }
  return std::nullopt;
}

JsonDocument Parse(InputFile& file, const std::string& name, bool to_the_end) {
  file.StopKeeping();
  std::istream stream(&file);
  JsonDocument root;
  DocumentBuilder builder(name, root.value);
  Json::sax_parse(stream, &builder, Json::input_format_t::json, /*strict=*/to_the_end);
  return root;
}

bool HasMembers(const Json& value) { return value.is_structured() && !value.empty(); }

}  // namespace

// From the leaves up, since an empty array or object takes no memory to free.
JsonDocument::~JsonDocument() {
  std::array<Json*, kDeepestNesting + 1> path{&value};
  for (std::size_t depth = 1; depth > 0;) {
    Json& parent = *path[depth - 1];
    if (!HasMembers(parent)) {
      --depth;
      continue;
    }
    auto* const items = parent.get_ptr<Json::array_t*>();
    auto* const members = parent.get_ptr<Json::object_t*>();
    Json& child = items != nullptr ? items->back() : members->begin()->second;
    if (HasMembers(child) && depth < path.size()) {
      path[depth++] = &child;
    } else if (items != nullptr) {
      items->pop_back();
    } else {
      members->erase(members->begin());
    }
  }
}

bool JsonDocument::HasFormat(std::string_view format) const {
  const auto found = value.find("format");
  return found != value.end() && found->is_string() &&
         found->get_ref<const std::string&>() == format;
}

JsonDocument ParseJsonFile(InputFile& file) {
  return Parse(file, file.name(), /*to_the_end=*/true);
}

JsonDocument ParseJsonValue(InputFile& file, const std::string& name) {
  return Parse(file, name, /*to_the_end=*/false);
}

bool OnlySpaceIsLeft(InputFile& file) {
  while (std::isspace(file.sgetc()) != 0) file.sbumpc();
  return file.sgetc() == InputFile::traits_type::eof();
}

void FailSyntax(const std::string& file, const std::string& token, const Json::exception& error) {
  // It reads "[json.exception.ID] parse error at line 12, column 1: ...".
  std::string_view what = error.what();
  what.remove_prefix(what.find(' ') + 1);
  const std::size_t line = what.find("line ");
  const std::size_t column = what.find(", column 1:");
  if (!token.empty() && token.back() == '<' && column != std::string_view::npos && line < column)
    throw Error(
        fmt::format("{}: unresolved merge conflict at {}", file, what.substr(line, column - line)));
  throw Error(fmt::format("{}: not valid UTF-8 JSON: {}", file, Excerpt(std::string(what))));
}

void FailNesting(const std::string& file, const std::string& place) {
  throw Error(fmt::format("{}: {} is nested deeper than the limit of {} levels", file, place,
                          kDeepestNesting));
}

std::string PlaceOf(const Json& value, const Json& root) { return Find(value, root).value_or(""); }

std::string Excerpt(std::string text) {
  constexpr std::size_t kLongest = 240;
  if (text.size() > kLongest) text.replace(kLongest, std::string::npos, "...");
  return text;
}

}  // namespace gpuexpect::detail
