// Protects the pages of pinned and managed memory, so that the host's next access to one faults.
// Not thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "capture/access/host/fork_safe_ranges.h"
#include "capture/access/host/protection_keys.h"
#include "trace/byte_set.h"

namespace gpuexpect::detail {

class GuardedPages {
 public:
  static constexpr std::uint64_t kPageBytes = 4096;
  static ByteRange PagesOf(ByteRange bytes);

  // Pages that have one key: those that a block has to itself, or one that blocks may share.
  struct Part {
    ByteRange pages;
    PageKey key = kKeepKey;
    bool is_given_up = false;  // Then it is open for good.
  };

  // A page has `loan_key` while it is lent and the others are shut.
  explicit GuardedPages(PageKey loan_key) : loan_key_(loan_key) {}

  // Blocks may share pages, but not bytes. All of their pages must be theirs to protect, and get
  // the key.
  void Add(ByteRange block, PageKey key);
  // Every block that has a byte in the range.
  void Remove(ByteRange range);

  [[nodiscard]] bool empty() const { return blocks_.empty(); }
  [[nodiscard]] bool shut() const { return shut_; }
  [[nodiscard]] std::size_t openings() const { return openings_; }
  // Without those that are given up.
  [[nodiscard]] std::vector<Part> PartsIn(ByteRange range) const;
  [[nodiscard]] bool HasAnyOf(const ByteSet& bytes) const;
  [[nodiscard]] bool IsLent(std::uint64_t address) const;

  // For the parts that have a page in the range, or the old key.
  void SetKey(ByteRange range, PageKey key);
  void ReplaceKey(PageKey old, PageKey key);

  // Each is about all pages, and costs nothing if they already are so.
  void Shut();
  void Open();

  // Until the next Shut.
  enum class Allow : bool { kReading, kAnything };
  void Relax(ByteRange pages, Allow allow);

  // They stay open from one to the other, whatever else is asked for. Loans may overlap.
  void Lend(ByteRange pages);
  void TakeBack(ByteRange pages);

  // For the parts that have a page in the range. It also happens to one that cannot be protected.
  void GiveUp(ByteRange range, const std::string& reason);
  // Of the first time.
  [[nodiscard]] const std::optional<std::string>& why_given_up() const { return why_given_up_; }

  // The only method that a forked child may call.
  void OpenInForkedChild() const;

 private:
  // With no key, each part gets its own.
  void Protect(ByteRange pages, int protection, std::optional<PageKey> key = std::nullopt);
  void ProtectEachPart(ByteRange pages, int protection, PageKey key);
  void ProtectUnlessLent(ByteRange pages, int protection);
  void Restore(ByteRange pages);
  [[nodiscard]] bool OpenForAll(ByteRange pages) const;

  PageKey loan_key_;
  std::map<std::uint64_t, std::uint64_t> blocks_;  // Where each ends, and where it begins.
  std::map<std::uint64_t, Part> parts_;            // By where each ends.
  ForkSafeRanges pages_of_parts_;
  std::optional<std::string> why_given_up_;
  bool shut_ = false;
  std::size_t openings_ = 0;
  std::vector<ByteRange> relaxed_;
  std::multimap<std::uint64_t, std::uint64_t> loans_;  // Where each begins, and where it ends.
};

}  // namespace gpuexpect::detail
