#include "capture/access/host/guarded_pages.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

namespace gpuexpect::detail {
namespace {

constexpr int kOpen = PROT_READ | PROT_WRITE;
constexpr ByteRange kEverything{0, ~std::uint64_t{0}};

void* PointerTo(std::uint64_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool TryToProtect(ByteRange pages, int protection, PageKey key) {
  return pkey_mprotect(PointerTo(pages.begin), pages.end - pages.begin, protection, key) == 0;
}

ByteRange CommonPart(ByteRange a, ByteRange b) {
  return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

bool IsStillMapped(ByteRange pages) {
  return msync(PointerTo(pages.begin), 1, MS_ASYNC) == 0 ||
         msync(PointerTo(pages.end - GuardedPages::kPageBytes), 1, MS_ASYNC) == 0;
}

std::string WhyNotProtected(int error) {
  return fmt::format("whose pages cannot be protected one by one ({}){}",
                     std::generic_category().message(error),
                     error == EINVAL ? ". That is so for MAP_HUGETLB and hugetlbfs, but not for "
                                       "transparent huge pages"
                                     : "");
}

}  // namespace

ByteRange GuardedPages::PagesOf(ByteRange bytes) {
  return {bytes.begin / kPageBytes * kPageBytes,
          (bytes.end + kPageBytes - 1) / kPageBytes * kPageBytes};
}

// Only where there are blocks, and with one system call for neighbouring parts that have one key.
void GuardedPages::Protect(ByteRange pages, int protection, std::optional<PageKey> key) {
  auto part = parts_.upper_bound(pages.begin);
  while (part != parts_.end() && part->second.pages.begin < pages.end) {
    Part stretch = part++->second;
    if (stretch.is_given_up) continue;
    for (; part != parts_.end() && stretch.pages.end < pages.end && !part->second.is_given_up &&
           part->second.pages.begin == stretch.pages.end && part->second.key == stretch.key;
         ++part)
      stretch.pages.end = part->first;
    const ByteRange wanted = CommonPart(stretch.pages, pages);
    if (!TryToProtect(wanted, protection, key.value_or(stretch.key)))
      ProtectEachPart(wanted, protection, key.value_or(stretch.key));
  }
}

// The host can touch nothing in memory that has been unmapped, so no evidence is lost there.
void GuardedPages::ProtectEachPart(ByteRange pages, int protection, PageKey key) {
  for (const Part& part : PartsIn(pages)) {
    if (TryToProtect(CommonPart(part.pages, pages), protection, key)) continue;
    const int error = errno;
    if (IsStillMapped(part.pages)) {
      GiveUp(part.pages, WhyNotProtected(error));
    } else {
      parts_.at(part.pages.end).is_given_up = true;
      pages_of_parts_.Remove(part.pages);
    }
  }
}

bool GuardedPages::OpenForAll(ByteRange pages) const {
  return TryToProtect(pages, kOpen, loan_key_ == kKeepKey ? kKeepKey : 0);
}

void GuardedPages::GiveUp(ByteRange range, const std::string& reason) {
  for (const Part& part : PartsIn(range)) {
    // If this fails, it has never been shut either, since Add tries that on each part alone.
    if (OpenForAll(part.pages)) ++openings_;
    parts_.at(part.pages.end).is_given_up = true;
    pages_of_parts_.Remove(part.pages);
    if (!why_given_up_) why_given_up_ = reason;
  }
}

// The driver keeps some of its mappings from a child.
void GuardedPages::OpenInForkedChild() const {
  pages_of_parts_.ForEach([&](ByteRange pages) {
    constexpr std::string_view kFailure = "gpuexpect: a forked child cannot open pinned memory\n";
    if (!OpenForAll(pages) && errno != ENOMEM)
      std::ignore = write(STDERR_FILENO, kFailure.data(), kFailure.size());
  });
}

void GuardedPages::ProtectUnlessLent(ByteRange pages, int protection) {
  for (const auto& [begin, end] : loans_) {
    if (begin >= pages.end) break;
    if (begin > pages.begin) Protect({pages.begin, begin}, protection);
    pages.begin = std::max(pages.begin, end);
  }
  if (pages.begin < pages.end) Protect(pages, protection);
}

void GuardedPages::Restore(ByteRange pages) {
  if (shut_) return ProtectUnlessLent(pages, PROT_NONE);
  Protect(pages, kOpen);
}

void GuardedPages::Add(ByteRange block, PageKey key) {
  blocks_[block.end] = block.begin;
  const ByteRange pages = PagesOf(block);
  const ByteRange whole{PagesOf({0, block.begin}).end, PagesOf({block.end, 0}).begin};
  const auto add = [&](ByteRange part) {
    pages_of_parts_.Add(part);
    parts_[part.end] = {part, key};
    // A part of a huge page could be shut together with its neighbours, and then not be opened.
    ProtectUnlessLent(part, PROT_NONE);
    ++openings_;
  };
  if (pages.begin != block.begin) add({pages.begin, pages.begin + kPageBytes});
  if (pages.end != block.end) add({pages.end - kPageBytes, pages.end});
  if (whole.begin < whole.end) add(whole);
  Restore(pages);
}

void GuardedPages::Remove(ByteRange range) {
  auto block = blocks_.upper_bound(range.begin);
  while (block != blocks_.end() && block->second < range.end) {
    const ByteRange pages = PagesOf({block->second, block->first});
    block = blocks_.erase(block);
    auto next = parts_.upper_bound(pages.begin);
    while (next != parts_.end() && next->second.pages.begin < pages.end) {
      const Part part = next++->second;
      if (HasAnyOf(SetOf({part.pages}))) continue;
      Protect(part.pages, kOpen, part.key == kKeepKey ? kKeepKey : 0);
      pages_of_parts_.Remove(part.pages);
      parts_.erase(part.pages.end);
    }
  }
}

std::vector<GuardedPages::Part> GuardedPages::PartsIn(ByteRange range) const {
  std::vector<Part> parts;
  for (auto part = parts_.upper_bound(range.begin);
       part != parts_.end() && part->second.pages.begin < range.end; ++part)
    if (!part->second.is_given_up) parts.push_back(part->second);
  return parts;
}

bool GuardedPages::HasAnyOf(const ByteSet& bytes) const {
  for (std::optional<ByteRange> next = FirstFrom(bytes, 0); next;) {
    const auto block = blocks_.upper_bound(next->begin);
    if (block == blocks_.end()) return false;
    if (block->second < next->end) return true;
    next = FirstFrom(bytes, block->second);
  }
  return false;
}

bool GuardedPages::IsLent(std::uint64_t address) const {
  return std::any_of(loans_.begin(), loans_.upper_bound(address),
                     [&](const auto& loan) { return address < loan.second; });
}

void GuardedPages::SetKey(ByteRange range, PageKey key) {
  for (const Part& part : PartsIn(range)) {
    parts_.at(part.pages.end).key = key;
    Restore(part.pages);
  }
}

void GuardedPages::ReplaceKey(PageKey old, PageKey key) {
  for (const auto& [end, part] : parts_) {
    if (part.key == old) SetKey(part.pages, key);
  }
}

void GuardedPages::Shut() {
  if (!std::exchange(shut_, true)) {
    relaxed_ = {kEverything};
    for (const auto& [begin, end] : loans_) Protect({begin, end}, kOpen, loan_key_);
  }
  for (const ByteRange pages : std::exchange(relaxed_, {})) ProtectUnlessLent(pages, PROT_NONE);
}

void GuardedPages::Open() {
  if (!std::exchange(shut_, false)) return;
  ++openings_;
  Protect(kEverything, kOpen);
}

void GuardedPages::Relax(ByteRange pages, Allow allow) {
  if (!shut_) return;
  ProtectUnlessLent(pages, allow == Allow::kReading ? PROT_READ : kOpen);
  relaxed_.push_back(pages);
}

void GuardedPages::Lend(ByteRange pages) {
  loans_.emplace(pages.begin, pages.end);
  if (shut_) Protect(pages, kOpen, loan_key_);
}

void GuardedPages::TakeBack(ByteRange pages) {
  const auto [first, last] = loans_.equal_range(pages.begin);
  loans_.erase(
      std::find_if(first, last, [&](const auto& loan) { return loan.second == pages.end; }));
  if (shut_) ProtectUnlessLent(pages, PROT_NONE);
}

}  // namespace gpuexpect::detail
