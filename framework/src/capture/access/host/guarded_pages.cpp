#include "capture/access/host/guarded_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

namespace gpuexpect::detail {
namespace {

constexpr int kOpen = PROT_READ | PROT_WRITE;
constexpr ByteRange kEverything{0, ~std::uint64_t{0}};

}  // namespace

ByteRange GuardedPages::PagesOf(ByteRange bytes) {
  return {bytes.begin / kPageBytes * kPageBytes,
          (bytes.end + kPageBytes - 1) / kPageBytes * kPageBytes};
}

// Only where there are blocks, and with one system call for neighbouring ones.
void GuardedPages::Protect(ByteRange pages, int protection) const {
  auto block = blocks_.upper_bound(pages.begin);
  while (block != blocks_.end() && block->second < pages.end) {
    ByteRange stretch = PagesOf({block->second, block->first});
    for (++block; block != blocks_.end() && block->second < stretch.end + kPageBytes; ++block)
      stretch.end = PagesOf({block->second, block->first}).end;
    const std::uint64_t begin = std::max(stretch.begin, pages.begin);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    mprotect(reinterpret_cast<void*>(begin), std::min(stretch.end, pages.end) - begin, protection);
  }
}

void GuardedPages::ProtectUnlessLent(ByteRange pages, int protection) const {
  for (const auto& [begin, end] : loans_) {
    if (begin >= pages.end) break;
    if (begin > pages.begin) Protect({pages.begin, begin}, protection);
    pages.begin = std::max(pages.begin, end);
  }
  if (pages.begin < pages.end) Protect(pages, protection);
}

void GuardedPages::Add(ByteRange block) {
  blocks_[block.end] = block.begin;
  if (shut_) relaxed_.push_back(PagesOf(block));
}

void GuardedPages::Remove(ByteRange range) {
  auto block = blocks_.upper_bound(range.begin);
  while (block != blocks_.end() && block->second < range.end) {
    const ByteRange pages = PagesOf({block->second, block->first});
    if (shut_) Protect(pages, kOpen);
    block = blocks_.erase(block);
    if (shut_) ProtectUnlessLent(pages, PROT_NONE);  // For those that share one.
  }
}

std::optional<ByteRange> GuardedPages::PagesAround(std::uint64_t address) const {
  const ByteRange page = PagesOf({address, address + 1});
  const auto block = blocks_.upper_bound(page.begin);
  if (block == blocks_.end() || block->second >= page.end) return std::nullopt;
  return PagesOf({block->second, block->first});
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

void GuardedPages::Shut() {
  if (!std::exchange(shut_, true)) relaxed_ = {kEverything};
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
  if (shut_) Protect(pages, kOpen);
}

void GuardedPages::TakeBack(ByteRange pages) {
  const auto [first, last] = loans_.equal_range(pages.begin);
  loans_.erase(
      std::find_if(first, last, [&](const auto& loan) { return loan.second == pages.end; }));
  if (shut_) ProtectUnlessLent(pages, PROT_NONE);
}

}  // namespace gpuexpect::detail
