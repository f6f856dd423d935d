// Protects the pages of pinned and managed memory, so that the host's next access to one faults.
// Not thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "trace/byte_set.h"

namespace gpuexpect::detail {

class GuardedPages {
 public:
  static constexpr std::uint64_t kPageBytes = 4096;
  static ByteRange PagesOf(ByteRange bytes);

  // Blocks may share pages, but not bytes. All of their pages must be theirs to protect.
  void Add(ByteRange block);
  // Every block that begins in the range.
  void Remove(ByteRange range);

  [[nodiscard]] bool empty() const { return blocks_.empty(); }
  [[nodiscard]] bool shut() const { return shut_; }
  [[nodiscard]] std::size_t openings() const { return openings_; }
  // The pages of a block that has the address in one of them.
  [[nodiscard]] std::optional<ByteRange> PagesAround(std::uint64_t address) const;
  [[nodiscard]] bool HasAnyOf(const ByteSet& bytes) const;

  // Each is about all pages, and costs nothing if they already are so.
  void Shut();
  void Open();

  // Until the next Shut.
  enum class Allow : bool { kReading, kAnything };
  void Relax(ByteRange pages, Allow allow);

  // They stay open from one to the other, whatever else is asked for. Loans may overlap.
  void Lend(ByteRange pages);
  void TakeBack(ByteRange pages);

 private:
  void Protect(ByteRange pages, int protection) const;
  void ProtectUnlessLent(ByteRange pages, int protection) const;

  std::map<std::uint64_t, std::uint64_t> blocks_;  // Where each ends, and where it begins.
  bool shut_ = false;
  std::size_t openings_ = 0;
  std::vector<ByteRange> relaxed_;
  std::multimap<std::uint64_t, std::uint64_t> loans_;  // Where each begins, and where it ends.
};

}  // namespace gpuexpect::detail
