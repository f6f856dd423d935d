#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace gpuexpect::detail {

// An immutable string that is cheap to copy. A million launches share one kilobyte-long name.
class Name {
 public:
  Name() = default;
  explicit Name(std::string text) : text_(std::make_shared<const std::string>(std::move(text))) {}

  // Copies of a Name return the same object, so its address can key a cache.
  [[nodiscard]] const std::string& str() const {
    static const std::string& kEmpty = *new std::string();  // Outlives the exit handlers.
    return text_ ? *text_ : kEmpty;
  }

  [[nodiscard]] bool Has(std::string_view part) const {
    return str().find(part) != std::string::npos;
  }

 private:
  std::shared_ptr<const std::string> text_;
};

// Turns raw text into a Name, converting each distinct text once.
class NameTable {
 public:
  using Convert = std::string (*)(std::string_view raw);

  explicit NameTable(Convert convert) : convert_(convert) {}

  const Name& Get(const std::string& raw) {
    const auto [entry, added] = names_.try_emplace(raw);
    if (added) entry->second = Name(convert_(raw));
    return entry->second;
  }

 private:
  Convert convert_;
  std::unordered_map<std::string, Name> names_;
};

}  // namespace gpuexpect::detail
